"""Describe what the installed setonce offers to users, as one fact a line.

To record a release, run this file with the Python that has that release installed, giving it the
release's checkout and a new file beside this one:

    python tests/released/surface.py CHECKOUT tests/released/VERSION.json
"""

import ast
import asyncio
import importlib
import inspect
import json
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import click
import yaml

import setonce

TESTS = Path(__file__).parents[1]
EXAMPLES = TESTS.parent / "examples"
VERSION_1 = TESTS / "enforcement" / "version-1"
USERS_DATA = {"old", "new", "path", "steps[]", "status_steps[]"}


def commands(checkout):
    from setonce._cli.main import setonce as top

    for name in tomllib.loads((checkout / "pyproject.toml").read_text())["project"]["scripts"]:
        yield f"{name} is a program"
    yield from _command(top, "setonce")


def _command(command, name):
    context = click.Context(command)
    yield f"{name} is a command"
    arguments = [each for each in command.params if isinstance(each, click.Argument)]
    options = [each for each in command.params if isinstance(each, click.Option)]
    yield f"{name} requires the flags {sorted(o.opts[-1] for o in options if o.required)}"
    named = [(f"argument {number}", each) for number, each in enumerate(arguments, 1)]
    named += [(flag, each) for each in options for flag in (*each.opts, *each.secondary_opts)]
    for label, parameter in named:
        takes = "no value" if getattr(parameter, "is_flag", False) else "a value"
        yield f"{name} {label} takes {takes}"
        if not parameter.required:
            yield f"{name} {label} is optional"
        if parameter.multiple or parameter.nargs == -1:
            yield f"{name} {label} can be repeated"
        if parameter.envvar:
            yield f"{name} {label} is read from {parameter.envvar}"
        yield from (f"{name} {label} can be {c}" for c in getattr(parameter.type, "choices", ()))
    for below in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from _command(command.get_command(context, below), f"{name} {below}")


def python_api(_checkout):
    for module in setonce, importlib.import_module("setonce.kopf"):
        for name in module.__all__:
            yield from _public(getattr(module, name), f"{module.__name__}.{name}")


def _public(thing, name):
    yield f"{name} exists"
    if inspect.isroutine(thing) or inspect.isclass(thing):
        yield from _signature(thing, name)
    if inspect.isclass(thing):
        inherited = dir(Exception) if issubclass(thing, Exception) else ()
        yield from [f"{name} is an exception"] if inherited else []
        for member in dir(thing):
            if not member.startswith("_") and member not in inherited:
                yield from _public(getattr(thing, member), f"{name}.{member}")


def _signature(function, name):
    parameters = inspect.signature(function).parameters.values()
    yield f"{name} requires {[each.name for each in parameters if each.default is each.empty]}"
    for position, each in enumerate(parameters):
        if each.kind is not each.POSITIONAL_ONLY:
            yield f"{name} takes {each.name} by name"
        if each.kind is not each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} at position {position}"
        if each.default is not each.empty:
            yield f"{name} defaults {each.name} to {each.default!r}"


def finding_codes(checkout):
    """A code counts if the docs list it and the source has it as a string."""
    sources = (ast.parse(p.read_text()) for p in Path(setonce.__file__).parent.rglob("*.py"))
    nodes = (node for source in sources for node in ast.walk(source))
    constants = {node.value for node in nodes if isinstance(node, ast.Constant)}
    rows = re.findall(r"^\| (`.*?) \|", (checkout / "docs" / "findings.md").read_text(), re.M)
    return constants.intersection(re.findall(r"`([a-z-]+)`", " ".join(rows)))


def webhook_routes(_checkout):
    from setonce._webhook.app import App
    from setonce._webhook.metrics import Metrics

    async def status_of(method, path):
        sent = []

        async def receive():
            return {"type": "http.request", "body": b"not a review"}

        async def send(message):
            sent.append(message)

        app = App(None, Metrics())
        app.ready = True
        headers = [(b"content-type", b"application/json")]
        await app(
            {"type": "http", "method": method, "path": path, "headers": headers}, receive, send
        )
        return f"{method} {path} answers {sent[0]['status']}"

    routes = [("GET", path) for path in ("/healthz", "/readyz", "/metrics", "/other")]
    return [asyncio.run(status_of(*route)) for route in (*routes, ("POST", "/validate"))]


def policy_files(_checkout):
    schema = json.loads(_run("enforce", "--schema"))

    def facts(node, place):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]] | node
        if "type" in node:
            yield f"{place} can be of type {node['type']}"
        if "default" in node:
            yield f"{place} defaults to {node['default']!r}"
        if "properties" in node:
            yield f"{place} requires {sorted(node.get('required', []))}"
        yield from (f"{place} can be {value!r}" for value in node.get("enum", ()))
        below = [("", branch) for branch in node.get("anyOf", ())]
        below += [(f".{key}", child) for key, child in node.get("properties", {}).items()]
        below += [("[]", node.get("items")), (".*", node.get("additionalProperties"))]
        for step, child in below:
            yield from facts(child, place + step) if isinstance(child, dict) else ()

    return facts(schema, "policy")


def generated_rules(_checkout):
    def facts(value, place):
        if isinstance(value, dict):
            for key, child in value.items():
                yield from facts(child, f"{place}.{key}")
        elif isinstance(value, list):
            yield from (fact for item in value for fact in facts(item, place))
        elif place.endswith((".rule", ".expression", ".policyName", ".reason")):
            yield f"{place} is {value}"

    printed = _run("enforce", "--crds", "as-written.yaml", cwd=VERSION_1)
    for obj in yaml.safe_load_all(printed):
        yield from facts(obj, f"{obj['kind']}/{obj['metadata']['name']}")


def check_json(_checkout):
    for folder, *flags in ("check", "--crds", "crds"), ("deployers", "--force"), ("deployers",):
        yield from _fields("check", "old", "new", *flags, cwd=EXAMPLES / folder)


def audit_json(_checkout):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(EXAMPLES / "audit", Path(scratch, "audit"))
        (folder / "broken.yaml").write_text("kind: CustomResourceDefinition\nspec: [\n")
        for flags in (), ("--fix",):
            yield from _fields("audit", ".", "broken.yaml", *flags, cwd=folder)


def verify_json(_checkout):
    return _fields("verify", "--crds", "as-written.yaml", cwd=VERSION_1)


def _fields(command, *arguments, cwd):
    def facts(value, place):
        yield f"{place} exists"
        if place.rpartition(".")[2] in USERS_DATA or value is None:
            return
        yield f"{place} is of type {type(value).__name__}"
        if isinstance(value, dict):
            yield from (f for key, child in value.items() for f in facts(child, f"{place}.{key}"))
        elif isinstance(value, list):
            yield from (fact for item in value for fact in facts(item, f"{place}[]"))

    report = json.loads(_run(command, *arguments, "-o", "json", cwd=cwd))
    return [f"{command}.version is {report['version']}", *facts(report, command)]


def _run(*arguments, cwd=None):
    command = [sys.executable, "-m", "setonce", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.stdout


TOPICS = (
    commands,
    python_api,
    finding_codes,
    webhook_routes,
    policy_files,
    generated_rules,
    check_json,
    audit_json,
    verify_json,
)

if __name__ == "__main__":
    recorded = {topic.__name__: sorted(set(topic(Path(sys.argv[1])))) for topic in TOPICS}
    Path(sys.argv[2]).write_text(json.dumps(recorded, indent=1) + "\n")
