"""`audit` and `enforce` in a kubebuilder project."""

import json
import subprocess

import pytest

from setonce._apiserver.custom.definitions import Definition
from setonce._fields.paths import EACH
from setonce._sources.files import Reader
from setonce._sources.gotypes.markers import VALIDATION, arguments_of, validation_marker
from setonce._sources.gotypes.project import GoSources
from tests.support.cli import setonce
from tests.upgrades.test_command import commit

TYPES, CHART = "api/v1/bucket_types.go", "dist/chart/templates/crd/buckets.yaml"
CRD = "config/crd/bases/storage.example.com_buckets.yaml"
ENFORCE = "enforce", "--crds", "config/crd/bases"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new, 1))


def findings(project, path="config/crd/bases", *flags):
    return json.loads(setonce("audit", path, *flags, "-o", "json", cwd=project).stdout)["findings"]


def add_conversion_webhook(project):
    service = {"service": {"name": "buckets", "namespace": "default"}}
    webhook = {"clientConfig": service, "conversionReviewVersions": ["v1"]}
    patch = {
        "op": "add",
        "path": "/spec/conversion",
        "value": {"strategy": "Webhook", "webhook": webhook},
    }
    patches = [{"target": {"kind": "CustomResourceDefinition"}, "patch": json.dumps([patch])}]
    with (project / "config/crd/kustomization.yaml").open("a") as file:
        file.write(f"patches: {json.dumps(patches)}\n")


def kind_and_schema(project):
    definition = Definition(Reader().read(project / CRD).manifests[0])
    return GoSources().kinds_of(definition)["v1"], definition.versions["v1"].schema


def test_a_finding_is_told_once_at_the_go_marker(project, program):
    program("helm")
    program("kustomize")
    add_conversion_webhook(project)
    [finding] = findings(project, ".")
    assert (finding["file"], finding["source"]) == (CRD, {"file": TYPES, "line": 7})
    for output in "sarif", "github", "junit", "markdown":
        assert "bucket_types.go" in setonce("audit", ".", "-o", output, cwd=project).stdout


def test_a_copy_that_differs_adds_no_second_finding(project, program):
    program("helm")
    edit(project / CHART, "type: boolean", "type: boolean\n                description: A copy.")
    assert [finding["file"] for finding in findings(project, ".")] == [CRD]


def test_the_markers_generate_the_crd_and_survive_gofmt(project, program):
    setonce("audit", "config/crd", "--fix", cwd=project)
    assert setonce(*ENFORCE, "--write", cwd=project).returncode == 0
    written = (project / TYPES).read_text()
    subprocess.run([program("gofmt"), "-w", project / TYPES], check=True)
    assert (project / TYPES).read_text() == written
    kind, schema = kind_and_schema(project)
    assert [rule for rule, _, _ in kind.rules(kind.root)] == schema.rules
    assert len(schema.rules) == 4
    rendered = subprocess.check_output(
        [program("helm"), "template", project / "dist/chart"], text=True
    )
    assert (
        Definition(Reader().read_text(rendered, "chart")[0]).versions["v1"].schema.raw == schema.raw
    )
    assert setonce(*ENFORCE, "--check", cwd=project).returncode == 0


@pytest.mark.parametrize("stale", [TYPES, CHART, CRD])
def test_check_notices_each_file_that_is_left_behind(project, stale):
    before = (project / stale).read_text()
    setonce(*ENFORCE, "--write", cwd=project)
    (project / stale).write_text(before)
    done = setonce(*ENFORCE, "--check", cwd=project)
    assert (done.returncode, f"{stale} is out of date" in done.stdout) == (1, True)


def test_taking_the_markers_out_restores_every_file(project):
    before = {name: (project / name).read_text() for name in (TYPES, CHART, CRD)}
    setonce(*ENFORCE, "--write", cwd=project)
    (project / TYPES).write_text((project / TYPES).read_text().replace("+setonce:", "setonce:"))
    assert setonce(*ENFORCE, "--write", cwd=project).returncode == 0
    before[TYPES] = before[TYPES].replace("+setonce:", "setonce:")
    assert {name: (project / name).read_text() for name in before} == before


def test_an_old_controller_gen_gets_no_newer_argument(project):
    edit(project / CRD, "v0.19.0", "v0.14.0")
    setonce("audit", "config/crd", "--fix", cwd=project)
    setonce(*ENFORCE, "--write", cwd=project)
    assert "setonce:v1" in (project / TYPES).read_text()
    assert "fieldPath" not in (project / TYPES).read_text() + (project / CRD).read_text()


@pytest.mark.parametrize(
    ("marker", "said"),
    [
        ("imutable", "did you mean immutable"),
        ("immutable,unlock=nope", "unknown unlock nope"),
        ("immutable,colour=red", "colour"),
        ('immutable,why="open', "name=value"),
        ("immutable,engine=webhook", "only the policy file"),
        ("grow-only", "grow-only"),
    ],
)
def test_a_bad_marker_is_named_with_its_line(project, marker, said):
    edit(project / TYPES, "+setonce:immutable", f"+setonce:{marker}")
    done = setonce(*ENFORCE, cwd=project)
    assert (done.returncode, f"{TYPES}:10:" in done.stderr, said in done.stderr) == (2, True, True)


def test_a_marker_means_what_the_entry_does(project):
    unlocks = "version: 1\nunlocks: {move: {annotation: example.com/move}}\n"
    (project / "setonce.yaml").write_text(unlocks)
    edit(project / TYPES, "+setonce:immutable", "+setonce:immutable,unlock=move")
    by_marker = setonce(*ENFORCE, cwd=project).stdout
    entry = "{mode: immutable, unlock: move, compare: [zero-is-absent]}"
    kinds = f"kinds: {{Bucket.storage.example.com: {{spec.encrypted: {entry}}}}}\n"
    (project / "setonce.yaml").write_text(unlocks + kinds)
    assert "already given" in setonce(*ENFORCE, cwd=project).stderr
    edit(project / TYPES, "// +setonce:immutable,unlock=move", "")
    assert setonce(*ENFORCE, cwd=project).stdout == by_marker
    assert "example.com/move" in by_marker


@pytest.mark.parametrize(("declared", "warns"), [("bool", True), ("*bool", False)])
def test_round_trips_are_exact_with_the_types(project, declared, warns):
    edit(project / TYPES, "+setonce:immutable", "+setonce:immutable,compare=unordered")
    edit(project / TYPES, "Encrypted bool", f"Encrypted {declared}")
    assert ("will drop spec.encrypted: false" in setonce(*ENFORCE, cwd=project).stderr) == warns
    stays = "has(self.encrypted) == has(oldSelf.encrypted)"
    rule = f"\n            x-kubernetes-validations: [{{rule: {stays}}}]"
    edit(project / CRD, "          spec:", f"          spec:{rule}")
    assert ("respelling" in [finding["check"] for finding in findings(project)]) == warns


def test_paths_lead_through_imports_inlined_types_and_collections(project):
    (project / "shared").mkdir()
    (project / "shared" / "types.go").write_text(
        "package common\n\ntype (\n\tPorts = []*Port\n\tPort struct {\n\t\t*Port\n"
        '\t\tName string `protobuf:"x" json:"name"`\n\t\tSkipped int `json:"-"`\n\t}\n)\n\n'
        'type Base struct {\n\tByZone map[string]Ports `json:"byZone"`\n}\n'
    )
    edit(project / TYPES, "import metav1", 'import "example.com/buckets/shared"\nimport metav1')
    edit(
        project / TYPES,
        "type BucketSpec struct {",
        'type BucketSpec struct {\n\tcommon.Base `json:",inline"`',
    )
    kind, _ = kind_and_schema(project)
    name = kind.at(("spec", "byZone", EACH, EACH, "name"))
    assert (name.file.path.name, name.line) == ("types.go", 7)
    assert [kind.at(("spec", "byZone", EACH, EACH, step)) for step in ("-", "Skipped")] == [
        None
    ] * 2


def test_a_patch_that_is_not_in_use_is_no_broken_crd(project):
    (project / "config/crd/patches").mkdir()
    head = (project / CRD).read_text().partition("spec:")[0]
    (project / "config/crd/patches/cainjection.yaml").write_text(head)
    assert setonce("audit", "config/crd", cwd=project).returncode == 1


def test_go_that_does_not_parse_is_an_error_with_its_line(project):
    edit(project / TYPES, "type BucketSpec struct {", "type BucketSpec struct {{")
    done = setonce("audit", "config/crd", cwd=project)
    assert (done.returncode, f"{TYPES}:" in done.stderr) == (2, True)


def test_bases_are_audited_with_the_patches_of_their_overlay(project, program):
    program("kustomize")
    second = (
        "  - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}\n"
    )
    setonce("audit", "config/crd", "--fix", cwd=project)
    (project / CRD).write_text((project / CRD).read_text() + second)
    assert [finding["via"] for finding in findings(project)] == ["other-version"]
    add_conversion_webhook(project)
    assert findings(project) == []


@pytest.mark.parametrize("text", ["a == ''", "''''", 'say "hi"\\ ``x``', "one\ntwo, é=1"])
def test_a_marker_reads_back_as_it_was_written(text):
    marker = validation_marker({"rule": text, "optionalOldSelf": True})
    assert not any(pair in marker for pair in ("''", "``", "\n"))
    read = arguments_of(marker.removeprefix(f"// +{VALIDATION}"))
    assert read == {"rule": text, "optionalOldSelf": True}


def test_base_reads_the_old_bases_through_the_old_overlay(project, program):
    program("kustomize")
    add_conversion_webhook(project)
    commit(project)
    done = setonce("audit", "--base", "HEAD", "config/crd/bases", "-o", "json", cwd=project)
    report = json.loads(done.stdout)
    assert (done.returncode, report["unchecked"], report["changes"]) == (0, [], [])
    assert [finding["known"] for finding in report["findings"]] == [True]
