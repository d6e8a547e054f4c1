"""`--diff`, and the secrets that no report may show."""

import base64
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from setonce._kube.objects import LAST_APPLIED, Manifest
from setonce._kube.secrecy import without_secrets
from setonce._kube.shared_secrets import SharedSecrets
from setonce._reports.formats import FORMATS
from tests.inputs.support import chart, commit, deployment, frozen_config, widget, widget_crd, write
from tests.support.cli import setonce


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def secret(**fields):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}, **fields}


def config_map(**data):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "app"}, "data": data}


@pytest.fixture
def diffs(check):
    def run(old, new, *flags):
        for side, objects in ("old", old), ("new", new):
            write({f"{number}.yaml": obj for number, obj in enumerate(objects)}, side)
        return {o["name"]: o["diff"] for o in check("old", "new", "--diff", *flags).objects}

    return run


def every_report(*arguments):
    formats = "text", "json", *FORMATS
    flags = [part for name in formats for part in ("--report", name, f"report.{name}")]
    done = setonce("check", *arguments, "--diff", *flags)
    assert done.returncode == 1, done.stderr
    return "".join(Path(f"report.{name}").read_text() for name in formats)


def test_a_hunk_names_its_field(diffs):
    assert diffs([deployment()], [deployment(image="web:2")])["web"] == (
        "@@ spec.template.spec.containers @@\n"
        "     spec:\n"
        "       containers:\n"
        "       - name: main\n"
        "-        image: web:1\n"
        "+        image: web:2\n"
    )


def test_created_removed_and_unchanged_objects(diffs):
    old = [config_map(a="1", b="2"), deployment(name="gone")]
    found = diffs(old, [config_map(b="2", a="1"), deployment(name="added")])
    assert found["app"] == ""
    assert {line[0] for line in found["gone"].splitlines()[1:]} == {"-"}
    assert {line[0] for line in found["added"].splitlines()[1:]} == {"+"}
    assert found["gone"].startswith("@@ (removed) @@\n")
    assert found["added"].startswith("@@ (created) @@\n")


def test_a_hunk_outside_any_field_has_a_heading(diffs):
    found = diffs([config_map(a="1")], [config_map(a="1") | {"immutable": True}])
    assert found["app"].startswith("@@ (top level) @@\n")


def test_there_is_no_diff_unless_it_is_asked_for(check):
    write({"old.yaml": deployment(), "new.yaml": deployment(image="web:2")})
    assert "diff" not in check("old.yaml", "new.yaml").objects[0]


def test_a_live_objects_own_fields_are_no_change(diffs):
    live = config_map(a="1", removed="2", anothers="3")
    recorded = {LAST_APPLIED: json.dumps(config_map(a="1", removed="2"))}
    live["metadata"] |= {"uid": "1", "resourceVersion": "7", "annotations": recorded}
    lines = diffs([live], [config_map(a="4")])["app"].splitlines()
    assert [line for line in lines if line[0] in "+-"] == [
        '-  a: "1"',
        '-  removed: "2"',
        '+  a: "4"',
    ]


def test_a_charts_random_value_is_no_change(check, program):
    program("helm")
    template = json.dumps(config_map(seed="{{ randAlpha 12 }}", size="{{ .Values.size }}"))
    chart("old", {"app.yaml": template}, "size: small")
    chart("new", {"app.yaml": template}, "size: large")
    lines = check("old", "new", "--diff").objects[0]["diff"].splitlines()
    assert [line for line in lines if line[0] in "+-"] == ["-  size: small", "+  size: large"]


def test_text_and_markdown_show_it_inert():
    write({"old.yaml": config_map(a="1"), "new.yaml": config_map(a="```\n</details>\x1b[2J")})
    text = setonce("check", "old.yaml", "new.yaml", "--diff").stdout
    assert text.startswith("~ ConfigMap default/app\n  @@ data @@\n")
    assert "\x1b" not in text
    markdown = setonce("check", "old.yaml", "new.yaml", "--diff", "-o", "markdown").stdout
    tokens = MarkdownIt().parse(markdown)
    (fence,) = (token for token in tokens if token.type == "fence")
    assert (fence.info, "</details>" in fence.content) == ("diff", True)
    assert tokens[-1].content == "</details>\n"


def test_a_changed_secret_shows_as_changed_and_no_more(diffs):
    old = secret(stringData={"kept": "first-value", "pin": "12"})
    new = secret(stringData={"kept": "first-value", "pin": "34"})
    lines = diffs([old], [new])["login"].splitlines()
    assert lines[-3:] == ['   kept: "(hidden)"', '-  pin: "(hidden)"', '+  pin: "(hidden)"']


@pytest.mark.parametrize(
    ("held", "quoted"),
    [
        ("hunter2", "hunter2"),
        ("hunter2\n", "postgres://app:hunter2@db/shop"),
        ("hunter2", encoded("hunter2")),
        ("hunter2 & co", "postgres://app:hunter2%20%26%20co@db"),
        ("auth:\n  password: hunter2\nsize: 1Gi\n", "--password=hunter2"),
        ('{"db": {"apiKey": "hunter2"}}', "hunter2"),
        ("postgres://app:hunter2@db/shop", "hunter2"),
    ],
)
def test_a_secrets_value_is_hidden_in_other_objects(held, quoted):
    holder = secret(data={"value": encoded(held)})
    write({"old/s.yaml": holder, "old/c.yaml": frozen_config("public-text")})
    write({"new/s.yaml": holder, "new/c.yaml": frozen_config(json.dumps(quoted))})
    reports = every_report("old", "new")
    assert "public-text" in reports
    assert "hunter2" not in reports
    assert encoded("hunter2") not in reports


def test_a_secret_is_hidden_in_the_error_of_a_broken_chart(program):
    program("helm")
    templates = {"login.yaml": json.dumps(secret(stringData={"a": "{{ .Values.pin }}"}))}
    chart("old", templates, "pin: hunter2")
    chart("new", {"check.yaml": '{{ fail (print "weak: " .Values.pin) }}'}, "pin: hunter2")
    done = setonce("check", "old", "new")
    assert "weak: (hidden)" in done.stdout + done.stderr
    assert "hunter2" not in done.stdout + done.stderr


def test_what_is_no_secret_stays_readable():
    holder = secret(stringData={"on": "true", "db": "app", "file": "size: 10Gi", "user": "post"})
    other = config_map(a="true", b="app", c="10Gi", d="postgres")
    assert without_secrets(other, SharedSecrets(map(Manifest, [holder, other]))) == other


@given(st.text('ab:/@ \n"é', min_size=8).filter(lambda t: len(t.strip()) > 3), st.text(), st.text())
def test_a_long_secret_is_found_in_any_surroundings(text, before, after):
    shared = SharedSecrets([Manifest(secret(stringData={"a": text}))])
    assert text not in shared.struck_out(before + text + after)


def test_a_secret_that_is_a_policys_parameter_is_hidden():
    group = "admissionregistration.k8s.io/v1"
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    policy = {
        "paramKind": {"apiVersion": "v1", "kind": "Secret"},
        "matchConstraints": {"resourceRules": [rule | {"resources": ["deployments"]}]},
        "validations": [{"expression": "false", "messageExpression": "'not ' + params.data.code"}],
    }
    reference = {"name": "login", "namespace": "default", "parameterNotFoundAction": "Deny"}
    binding = {"policyName": "p", "validationActions": ["Deny"], "paramRef": reference}
    for kind, spec in ("", policy), ("Binding", binding):
        head = {"apiVersion": group, "kind": f"ValidatingAdmissionPolicy{kind}"}
        write({f"rules/policy{kind}.yaml": head | {"metadata": {"name": "p"}, "spec": spec}})
    write({"rules/secret.yaml": secret(data={"code": encoded("swordfish")})})
    write({"old.yaml": deployment(), "new.yaml": deployment(image="web:2")})
    reports = every_report("old.yaml", "new.yaml", "--crds", "rules")
    assert "not (hidden)" in reports
    assert encoded("swordfish") not in reports


@pytest.mark.parametrize("spec", [{"pasword": "hunter2"}, {"logn": {"password": "hunter2"}}])
def test_a_password_under_a_misspelt_key_is_hidden(spec):
    crd = widget_crd("example.com")
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    password = {"password": {"type": "string", "format": "password"}}
    login = {"login": {"type": "object", "properties": password}}
    schema["properties"]["spec"]["properties"] |= password if "pasword" in spec else login
    old = widget("example.com", "s")
    write({"crd.yaml": crd, "old.yaml": old, "new.yaml": old | {"spec": old["spec"] | spec}})
    reports = every_report("old.yaml", "new.yaml", "--crds", "crd.yaml")
    assert next(iter(spec)) in reports
    assert "hunter2" not in reports


def test_a_secrets_misspelt_data_and_its_last_applied_copy_are_hidden():
    held = secret(stringdata={"a": "hunter2"}, type="Opaque")
    held["metadata"]["annotations"] = {LAST_APPLIED: '{"stringData": {"a": "hunter1"}}'}
    shown = json.dumps(without_secrets(held, SharedSecrets([Manifest(held)])))
    assert "Opaque" in shown
    assert "hunter" not in shown


def test_a_variable_from_the_secret_of_an_unchanged_unit_is_hidden(repository, program):
    program("kustomize")

    def kustomization(name, **more):
        source = {"kind": "GitRepository", "name": "flux-system"}
        spec = {"interval": "1h", "path": name, "prune": True, "sourceRef": source, **more}
        metadata = {"name": name, "namespace": "flux-system"}
        head = {"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization"}
        return head | {"metadata": metadata, "spec": spec}

    variables = {"substituteFrom": [{"kind": "Secret", "name": "login"}]}
    files = {
        "cluster/secrets.yaml": kustomization("secrets", targetNamespace="flux-system"),
        "cluster/apps.yaml": kustomization("apps", targetNamespace="shop", postBuild=variables),
        "secrets/login.yaml": secret(stringData={"PIN": "hunter2"}),
    }
    commit(files | {"apps/settings.yaml": frozen_config("plain")})
    write({"apps/settings.yaml": frozen_config("pin=${PIN}")})
    reports = every_report("--base=HEAD")
    assert "pin=(hidden)" in reports
    assert "hunter2" not in reports
