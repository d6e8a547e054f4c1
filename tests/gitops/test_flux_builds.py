"""A Kustomization is built as the real flux command builds it."""

import os
import random
import subprocess

import pytest
import yaml

from setonce._config.config import Config
from setonce._errors import InputError
from setonce._sources.discovery.flux.variables import Variables
from setonce._sources.inventory import read_inventory
from setonce._sources.render.kustomize.shortcut import LONG_LIST
from tests.gitops.support import FLUX, claim, deployment, flux, kustomization, obj, settings
from tests.inputs.support import commit, write

SEEDS = range(int(os.environ.get("SETONCE_FLUX_SEEDS", "12")))
VALUES = {"NAME": "shop-Front.v2", "EMPTY": "", "NUMBER": "3", "PATHLIKE": "a/b/c"}
ARGUMENTS = ["", "x", "shop", "*-", ".*", "v2", "1", "${NUMBER}", "a b", "o", "?"]
OPERATORS = [":-", ":=", "=", ":?", ":+", "#", "##", "%", "%%"]


def expressions(rng):
    name, argument = rng.choice([*VALUES, "UNSET"]), rng.choice(ARGUMENTS[1:])
    yield f"${{{name}}} $${{{name}}} ${name} $$ $$$${{{name}}} ${{#{name}}}"
    yield f"${{{name}{rng.choice(['^', '^^', ',', ',,'])}}}"
    yield f"${{{name}{rng.choice(OPERATORS)}{argument}}}" if name != "PATHLIKE" else ""
    yield f"${{{name}:{rng.randrange(6)}}} ${{{name}:{rng.randrange(6)}:{rng.randrange(20)}}}"
    yield f"${{{name}{rng.choice(['/', '//', '/#', '/%'])}{argument}/{rng.choice(ARGUMENTS)}}}"
    yield "${PATHLIKE//\\//-} ${UNSET:=${EMPTY:-${NAME}}-x}"


def envsubst(program, text):
    command = [program("flux"), "envsubst"]
    return subprocess.run(command, input=text, env=VALUES, capture_output=True, text=True)


def test_variables(program):
    rng = random.Random(1)
    lines = [line for _ in range(150) for line in expressions(rng)]
    theirs = envsubst(program, "\n".join(lines) + "\n")
    assert theirs.returncode == 0, theirs.stderr
    ours = [Variables(VALUES, unset="empty").substitute(line) for line in lines]
    assert list(zip(lines, ours, strict=True)) == list(
        zip(lines, theirs.stdout.split("\n"), strict=False)
    )


@pytest.mark.parametrize("text", ["${a.b}", "${}", "${NAME", "${ NAME }", "${NAME-x}", "${!NAME}"])
def test_malformed_variables(program, text):
    assert envsubst(program, f"{text}\n").returncode != 0
    with pytest.raises(InputError, match="cannot parse the variable"):
        Variables(VALUES).substitute(f"{text}\n")


def some(rng, choices):
    return {key: value for key, value in choices.items() if rng.random() < 0.5}


def generated(rng):
    patch = deployment(namespace=None, replicas=4)
    replace = '[{"op": "add", "path": "/spec/paused", "value": true}]'
    untouched = {"annotations": {f"{FLUX}/substitute": "disabled"}}
    files = {
        "apps/web.yaml": deployment(namespace=None),
        "apps/notes.yml": settings("notes", None, a="${NAME}", b="${UNSET:=x}", c="$${NAME}"),
        "apps/raw.yaml": obj("v1", "ConfigMap", "raw", None, untouched, data={"a": "${NAME}"}),
        "apps/scaled.yaml": deployment("b", "scaled", None, replicas="${NUMBER}"),
        "apps/left-out.json": '{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "j"}}',
        "apps/deep/er/claim.yaml": claim(namespace=None),
        "apps/own/kustomization.yaml": {
            "resources": ["../../common/shared.yaml"],
            "configMapGenerator": [{"name": "made", "files": ["../../common/a.txt", "k=b.txt"]}],
        },
        "apps/own/b.txt": "b",
        "apps/own/unlisted.yaml": claim("unlisted"),
        "common/a.txt": "a",
        "common/shared.yaml": settings("shared", None, a="1"),
        "extra/kustomization.yaml": {
            "apiVersion": "kustomize.config.k8s.io/v1alpha1",
            "kind": "Component",
            "labels": [{"pairs": {"tier": "x"}, "includeSelectors": True}],
        },
    }
    # So many files that those which kustomize would not change are read without it.
    odd = ["yes", "2024-01-02", "0755", "1e3", "1_000", "~", "0o17", "1.0", "&a b", "12:30", "a"]
    many = {
        f"apps/many/{n}.yaml": settings(f"n{n}", a="X").replace("X", odd[n % 11])
        for n in range(LONG_LIST)
    }
    if is_long := rng.random() < 0.3:
        files = {name: it for name, it in files.items() if "own" not in name} | many
    own = {"namespace": "own", "namePrefix": "own-", "images": [{"name": "web", "newName": "own"}]}
    if not is_long and rng.random() < 0.5:
        listed = ["web.yaml", "notes.yml", "raw.yaml", "scaled.yaml", "own"]
        files["apps/kustomization.yaml"] = {"resources": listed} | some(rng, own)
    spec = {
        "targetNamespace": "store",
        "namePrefix": "a-",
        "nameSuffix": "-z",
        "components": ["../extra"],
        "images": [{"name": "web", "newTag": "2"}],
        "patches": [{"patch": patch}, {"patch": replace, "target": {"kind": "Deployment"}}],
        "commonMetadata": {"labels": {"team": "shop"}, "annotations": {"a": "${NAME}"}},
        "postBuild": {"substitute": VALUES},
    }
    return files, kustomization("apps", **({} if is_long else some(rng, spec)))


@pytest.mark.parametrize("seed", SEEDS)
def test_generated_kustomizations(program, seed):
    files, declared = generated(random.Random(seed))
    commit(flux(files, declared))
    write({"../unit.yaml": declared})
    units = read_inventory([], Config(), ["apps"], with_objects=True)
    [ours] = [unit for unit in units if unit.is_named]
    command = [program("flux"), "build", "kustomization", "apps", "--dry-run", "--path=apps"]
    theirs = subprocess.run(
        [*command, "--kustomization-file=../unit.yaml"], capture_output=True, text=True, check=True
    )

    def by_name(objects):
        return {(each["kind"], each["metadata"]["name"]): each for each in objects if each}

    assert by_name(m.content for m in ours.manifests) == by_name(yaml.safe_load_all(theirs.stdout))
