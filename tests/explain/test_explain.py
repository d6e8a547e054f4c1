import json
import shutil
from pathlib import Path

import pytest

from setonce._apiserver.catalog import Catalog
from setonce._apiserver.custom.definitions import Definition
from setonce._apiserver.server import Server
from setonce._enforcement.compiler import compile_policy
from setonce._errors import InputError
from setonce._explaining.run import Explainer
from setonce._fields.paths import format_path
from setonce._kube.kinds import defined_kind, is_crd
from setonce._kube.objects import Manifest
from setonce._policy.binding import bind
from setonce._policy.loading import parse_policy
from setonce._reports.explanation import as_markdown, as_text
from setonce._sources.files import Reader
from tests.support.cli import setonce
from tests.support.crds import crd_of, fields, frozen, object_of

TEXT = {"type": "string"}
DISKS = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["name"],
    "items": fields(name=TEXT, size=frozen("integer")) | {"required": ["name"]},
}
WIDGET = crd_of(fields(spec=fields(zone=frozen(), free=TEXT, disks=DISKS)))
WIDGET["spec"]["names"]["shortNames"] = ["wg"]
POLICY = """\
version: 1
unlocks: {move: {annotation: example.com/move}}
kinds:
  Widget.example.com:
    spec.free: {mode: immutable, engine: crd}
    spec.disks: {mode: fixed-keys, recreate: never}
"""


def explain(target, *crds, policy=None):
    manifests = [Manifest(crd) for crd in crds or [WIDGET]]
    return Explainer(manifests, policy and parse_policy(policy), 34).explain(target)


def listed(explanation):
    return [format_path(restriction.path) for restriction in explanation.restrictions]


SAME = "self.x == oldSelf.x"
KEPT = "!has(oldSelf.x) || has(self.x)"
# Rules on spec, what is said of spec.x, and which of these are refused: c(hange), r(emove), a(dd).
WORDINGS = [
    ([f"has(self.x) ? has(oldSelf.x) && {SAME} : !has(oldSelf.x)"], "cannot change", "cra"),
    ([f"!has(oldSelf.x) || has(self.x) && {SAME}"], "cannot be changed or removed once set", "cr"),
    ([f"!has(oldSelf.x) || {SAME}"], "cannot be changed or removed once set", "cr"),
    ([f"!has(oldSelf.x) || !has(self.x) || {SAME}"], "cannot change while it stays set", "c"),
    (["self.?x == oldSelf.?x"], "cannot change", "cra"),
    ([KEPT], "cannot be removed once set", "r"),
    (["has(self.x) == has(oldSelf.x)"], "cannot be added or removed later", "ra"),
    (["has(self.x) ? has(oldSelf.x) : true"], "cannot be added later", "a"),
    (
        [KEPT, f"!has(oldSelf.x) || !has(self.x) || {SAME}"],
        "cannot be changed or removed once set",
        "cr",
    ),
    (["!has(oldSelf.x) || has(self.x) && self.x >= oldSelf.x"], "can only grow", "cr"),
]


@pytest.mark.parametrize(("rules", "said", "refused"), WORDINGS)
def test_a_rule_is_put_in_words_that_the_model_bears_out(rules, said, refused):
    spec = fields(x=TEXT) | {"x-kubernetes-validations": [{"rule": rule} for rule in rules]}
    crd = crd_of(fields(spec=spec))
    [restriction] = explain("Widget", crd).restrictions
    assert (restriction.path, restriction.text) == (("spec", "x"), f"This field {said}.")
    server = Server([Manifest(crd)])
    updates = {"c": ({"x": "b"}, {"x": "a"}), "r": ({"x": "b"}, {}), "a": ({}, {"x": "b"})}
    verdicts = {name: server.put(*map(object_of, pair)).verdict for name, pair in updates.items()}
    assert "".join(name for name in verdicts if verdicts[name] == "rejected") == refused


def test_a_field_is_frozen_outright_only_if_it_cannot_go_missing():
    spec = fields(given=frozen(), optional=frozen(), usual=frozen() | {"default": "a"})
    crd = crd_of(fields(spec=spec | {"required": ["given"]}) | {"required": ["spec"]})
    assert [each.text for each in explain("Widget", crd).restrictions] == [
        "This field cannot change.",
        "This field cannot change while it stays set.",
        "This field cannot change.",
    ]


def test_a_rule_with_a_condition_is_quoted_and_one_on_creation_left_out():
    conditional = {"rule": f"self.y == 'open' ||\n {SAME}", "message": "only while open"}
    on_creation = {"rule": "oldSelf.hasValue() || !has(self.y)", "optionalOldSelf": True}
    spec = fields(x=TEXT, y=TEXT) | {"x-kubernetes-validations": [conditional, on_creation]}
    [restriction] = explain("Widget", crd_of(fields(spec=spec))).restrictions
    assert restriction.text == "This field can change only as this rule allows."
    assert (restriction.message, restriction.rule) == (
        "only while open",
        f"self.y == 'open' || {SAME}",
    )


def test_a_rule_that_only_some_versions_have_says_which():
    crd = crd_of(
        fields(spec=fields(a=frozen(), b=frozen())), fields(spec=fields(a=frozen(), b=TEXT))
    )
    assert [each.versions for each in explain("Widget", crd).restrictions] == [(), ("v1",)]
    assert listed(explain("widgets.v2.example.com", crd)) == ["spec.a"]


@pytest.mark.parametrize(
    ("target", "found"),
    [
        *[
            (kind, ["spec.disks[*].size", "spec.zone"])
            for kind in ("Widget", "widget", "widgets", "wg", "Widget.example.com", "wg.spec")
        ],
        ("widgets.v1.example.com.spec.zone", ["spec.zone"]),
        ("Widget.spec.disks.size", ["spec.disks[*].size"]),
        ("Widget.example.com.spec.disks[0]", ["spec.disks[*].size"]),
        ("Widget.spec.free", []),
        ("deploy.spec.selector.matchLabels.app", ["spec.selector"]),
        ("deployments.v1.apps", ["spec.selector"]),
    ],
)
def test_kinds_and_fields_as_kubectl_users_type_them(target, found):
    assert listed(explain(target)) == found


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("StatefullSet", "unknown kind StatefullSet; did you mean StatefulSet?"),
        ("Certificate.cert-manager.io", "unknown kind Certificate; pass its CRD with --crds"),
        ("Widget.spec.zome", "Widget.example.com has no field spec.zome; did you mean zone?"),
        ("Widget.exmple.com", "did you mean Widget.example.com?"),
        ("Widget..spec", "is not a field path"),
        ("", "unknown kind ''"),
    ],
)
def test_a_misspelt_name_is_an_error_with_the_nearest(target, message):
    with pytest.raises(InputError) as raised:
        explain(target)
    assert message in str(raised.value)


def test_a_policy_that_misspells_the_kind_is_not_taken_to_freeze_nothing():
    misspelt = POLICY.replace("Widget", "Widgit")
    with pytest.raises(InputError, match=r":4: unknown kind Widgit.*did you mean Widget\."):
        explain("Widget", policy=misspelt)
    assert listed(explain("StatefulSet", policy=misspelt))
    assert "spec.zone" in listed(explain("Widget", policy=POLICY.replace("Widget", "WidgetSet")))


def test_namesakes_need_their_group_unless_one_is_in_the_core():
    other = crd_of(fields(), group="other.io")
    with pytest.raises(InputError, match=r"write Widget\.example\.com or Widget\.other\.io"):
        explain("widgets", WIDGET, other)
    assert str(explain("Widget.other.io", WIDGET, other).kind) == "Widget.other.io"
    assert str(explain("service", crd_of(fields(), kind="Service")).kind) == "Service"


def test_what_enforce_wrote_is_listed_once_with_or_without_the_policy():
    catalog = Catalog(34, [Manifest(WIDGET)])
    plan = compile_policy(bind(parse_policy(POLICY), catalog), catalog)
    assert [choice.engine for choice in plan.choices] == ["crd", "admission-policy"]
    expected = ["spec.disks", "spec.disks[*].size", "spec.free", "spec.zone"]
    assert listed(explain("Widget", *plan.crds, policy=POLICY)) == expected
    assert listed(explain("Widget", *plan.crds)) == expected


def test_what_enforce_wrote_from_go_markers_is_listed(tmp_path, program):
    program("kustomize")
    project = shutil.copytree(Path(__file__).parents[2] / "examples/kubebuilder", tmp_path / "go")
    assert setonce("enforce", "--crds", "config/crd", "--write", cwd=project).returncode == 0
    done = setonce("explain", "Bucket.spec.encrypted", "--crds", "config/crd/bases", cwd=project)
    assert "spec.encrypted is immutable." in done.stdout
    assert "spec.expires" not in done.stdout


def test_a_policy_without_the_crd_is_explained_with_a_note():
    explanation = explain("widget.spec.free", crd_of(fields(), kind="Other"), policy=POLICY)
    assert listed(explanation) == ["spec.free"]
    assert explanation.notes == (
        "Widget.example.com may have rules of its own; pass its CRD with --crds",
    )


def test_an_authors_text_stays_text():
    hostile = "<script>x</script> [a](http://b) @ops\n# `c` \x1b[2J"
    explanation = explain("Widget", crd_of(fields(spec=fields(**{"a`b": frozen(message=hostile)}))))
    assert "\x1b[2J" not in as_text(explanation)
    assert as_markdown(explanation).splitlines()[2:] == [
        '### `` spec["a`b"] ``',
        "",
        "This field cannot change while it stays set.",
        "",
        r"- Message: `` <script>x</script> [a](http://b) @ops # `c` \x1b[2J ``",
    ]


def test_the_command_finds_the_policy_in_the_current_folder(tmp_path):
    (tmp_path / "setonce.yaml").write_text(POLICY.replace("engine: crd", "unlock: move"))
    (tmp_path / "crd.json").write_text(json.dumps(WIDGET))
    result = setonce("explain", "wg.spec.free", "--crds", "crd.json", cwd=tmp_path)
    assert result.returncode == 0
    assert "set the annotation example.com/move" in " ".join(result.stdout.split())


def test_the_command_knows_built_in_kinds_by_version():
    def frozen_in(version):
        return setonce("explain", "Pod", "sts", "--kubernetes-version", version).stdout

    assert "spec.volumeClaimTemplates\n  This field cannot change." in frozen_in("1.34")
    assert "[Kubernetes 1.30]" in frozen_in("1.30")
    assert setonce("explain", "Nothing").returncode == 2


def test_every_transition_rule_of_the_real_crds_is_explained(reference):
    crds = {m.name: m for m in Reader().read(reference / "crds").manifests if is_crd(m)}.values()
    explainer = Explainer(list(crds), None, 34)
    seen = 0
    for crd in crds:
        group, kind = defined_kind(crd)
        found = explainer.explain(f"{kind}.{group}").restrictions
        served = [version for version in Definition(crd).versions.values() if version.served]
        ruled = [each for each in found if each.rule]
        assert not ruled or any("oldSelf" in json.dumps(v.schema.raw) for v in served), crd.name
        for path, node in (each for version in served for each in version.schema.walk()):
            for rule in (" ".join(rule["rule"].split()) for rule in node.rules):
                if rule in ("self == oldSelf", "oldSelf == self"):
                    texts = [each.text for each in found if each.path == path]
                    assert any("cannot" in text and "change" in text for text in texts), path
                    seen += 1
                elif "oldSelf" in rule and "oldSelf.hasValue()" not in rule:
                    assert any(each.path[: len(path)] == path for each in found), (crd.name, rule)
    assert seen > 100
