"""`--catalog`: JSON schemas in place of CRDs."""

import collections
import json
import os

import pytest

import setonce
from setonce._errors import InputError
from tests.inputs.support import commit, widget, widget_crd, write

GROUP = "example.com"
FILE = f"{GROUP}/widget_v1.json"
# As the converter of datreeio/CRDs-catalog writes it.
SPEC = {
    "type": "object",
    "additionalProperties": False,
    "required": ["size"],
    "x-kubernetes-validations": [{"rule": "!has(self.replicas) || self.replicas < 9"}],
    "properties": {
        "size": {"type": "string", "x-kubernetes-validations": [{"rule": "self == oldSelf"}]},
        "tier": {"type": "string", "enum": ["gold"]},
        "replicas": {"type": "integer"},
        "port": {"oneOf": [{"type": "string"}, {"type": "integer"}]},
    },
}
SCHEMA = {"type": "object", "properties": {"metadata": {"type": "object"}, "spec": SPEC}}


@pytest.fixture
def update(check):
    write({f"catalog/{FILE}": SCHEMA, "old.yaml": widget(GROUP, "s")})

    def run(spec, *flags, catalog="catalog", **top):
        write({"new.yaml": widget(GROUP, "s") | {"spec": {"size": "s"} | spec} | top})
        return check("old.yaml", "new.yaml", f"--catalog={catalog}", *flags)

    return run


@pytest.mark.parametrize("way", ["client", "server"])
def test_a_rule_on_the_old_value_fails_the_run(update, way):
    result = update({"size": "m", "addedInALaterRelease": 1}, f"--apply={way}")
    assert (result.status, [f["field"] for f in result.findings]) == (1, ["spec.size"])


@pytest.mark.parametrize("way", ["client", "server"])
@pytest.mark.parametrize("spec", [{"tier": "tin"}, {"replicas": 10}, {"replicas": "two"}])
def test_the_rest_of_the_schema_only_warns(update, spec, way):
    result = update(spec, "--strict", f"--apply={way}")
    assert (result.status, result.verdicts) == (0, {"one": "accepted"})
    assert {finding["code"] for finding in result.findings} == {"catalog-warning"}


def test_a_harmless_update_is_quiet(update):
    result = update({"port": 80, "later": {"a": 1}}, "--strict")
    assert (result.status, result.verdicts, result.findings) == (0, {"one": "accepted"}, [])


def test_a_new_object_is_not_refused(check):
    write({f"catalog/{FILE}": SCHEMA, "new/a.yaml": widget(GROUP, "s") | {"spec": {}}, "old/a": ""})
    assert check("old", "new", "--catalog=catalog").verdicts == {"one": "created"}


def test_a_crd_comes_before_the_catalog(update):
    write({"crd.yaml": widget_crd(GROUP, rule="self != 'xl'")})
    assert update({"size": "m"}, "--crds=crd.yaml").status == 0
    assert update({"size": "xl"}, "--crds=crd.yaml").status == 1


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_change_of_version_is_unknown(update, is_listed):
    write({f"catalog/{GROUP}/widget_v2.json": SCHEMA} if is_listed else {})
    result = update({"size": "m"}, apiVersion=f"{GROUP}/v2")
    assert (result.status, result.verdicts) == (0, {"one": "unknown"})


def test_a_policy_may_name_a_field_that_the_catalog_lacks(update):
    write(
        {"setonce.yaml": {"version": 1, "kinds": {f"Widget.{GROUP}": {"spec.zone": "immutable"}}}}
    )
    assert [f["code"] for f in update({"zone": "b"}).findings] == ["policy-denied"]
    assert update({}).status == 0


def test_a_url_is_asked_once_and_then_serves_offline(update, site):
    write({FILE: SCHEMA}, site.folder)
    template = f"{site.url}/{{{{.Group}}}}/{{{{.ResourceKind}}}}_{{{{.ResourceAPIVersion}}}}.json"
    assert update({"size": "m"}, catalog=template).status == 1
    assert update({"size": "m"}, "--offline", catalog=site.url).status == 1
    assert site.requests == [(f"/{FILE}", None)]


def test_the_next_catalog_is_asked_for_what_the_first_lacks(update, site):
    result = update({"size": "m"}, "--catalog=catalog", catalog=site.url)
    assert (result.status, result.notes, len(site.requests)) == (1, [], 1)


def test_a_catalog_that_cannot_be_used_is_named(update, site):
    site.needs_login = True
    write({f"broken/{FILE}": "<html>"})
    result = update({"size": "m"}, "--catalog=broken", catalog=site.url)
    assert (result.status, result.verdicts) == (0, {"one": "unknown"})
    assert "answered 401" in result.notes[0]
    assert result.notes[1] == f"broken/{FILE} is not the JSON schema of a CRD"
    with pytest.raises(InputError, match="must be a folder or a URL"):
        update({}, catalog="missing")


def test_a_kind_cannot_name_a_file_outside_the_catalog(check):
    write({"widget_v1.json": SCHEMA, "catalog/README": ""})
    write({"old.yaml": widget("..", "s"), "new.yaml": widget("..", "m")})
    assert check("old.yaml", "new.yaml", "--catalog=catalog").verdicts == {"one": "unknown"}


def test_the_setting_serves_git_and_the_python_api(check, repository):
    settings = {"version": 1, "check": {"catalogs": ["catalog"]}}
    commit({"setonce.yaml": settings, f"catalog/{FILE}": SCHEMA, "app/a.yaml": widget(GROUP, "s")})
    write({"app/a.yaml": widget(GROUP, "m")})
    assert check("--base=HEAD", "app").status == 1
    assert not setonce.check(widget(GROUP, "s"), widget(GROUP, "m"), policy="setonce.yaml").ok


@pytest.mark.slow
@pytest.mark.skipif("SETONCE_CATALOG" not in os.environ, reason="needs datreeio/CRDs-catalog")
def test_the_public_catalog_against_a_real_servers_verdicts(reference):
    write({"setonce.yaml": {"version": 1, "check": {"catalogs": [os.environ["SETONCE_CATALOG"]]}}})
    outcomes = collections.defaultdict(list)
    for case in map(json.loads, (reference / "cases/custom.jsonl").read_text().splitlines()):
        report = setonce.check(case["old"], case["new"], apply=case["apply"], policy="setonce.yaml")
        (result,) = report.objects
        warned = any(finding.code == "catalog-warning" for finding in result.findings)
        outcomes[case["verdict"], result.verdict + " with a warning" * warned].append(case["id"])
    print({pair: len(cases) for pair, cases in sorted(outcomes.items())})
    assert len(outcomes["rejected", "rejected"]) > 50
    assert outcomes["accepted", "rejected"] + outcomes["accepted", "rejected with a warning"] == []
