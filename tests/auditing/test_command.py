import difflib
import json
import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from setonce._auditing.run import CHECKS
from setonce._yaml.writing import to_yaml
from tests.auditing.scenarios import SAME, SCENARIOS, array, crd, root, struct, text
from tests.support.cli import setonce
from tests.support.snapshots import assert_snapshot

PROJECT = Path(__file__).parents[2]
SNAPSHOTS = Path(__file__).parent / "snapshots"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(PROJECT / "examples" / "audit", tmp_path / "audit")


def audit(folder, *arguments, **options):
    return setonce("audit", *arguments, cwd=folder, **options)


def findings(folder, *arguments):
    return json.loads(audit(folder, *arguments, "-o", "json").stdout)["findings"]


@pytest.mark.parametrize("check", CHECKS)
def test_each_check_has_a_snapshot_and_a_doc_entry(check, folder):
    assert_snapshot(audit(folder, f"{check}.yaml").stdout, SNAPSHOTS / f"{check}.txt")
    assert f"\n### `{check}`\n" in (PROJECT / "docs" / "audit.md").read_text()


def test_json(folder):
    assert_snapshot(audit(folder, "bypass.yaml", "-o", "json").stdout, SNAPSHOTS / "bypass.json")


def test_a_file_name_that_is_not_text(folder):
    name = os.fsdecode(b"caf\xe9.yaml")
    (folder / "bypass.yaml").rename(folder / name)
    assert [finding["file"] for finding in findings(folder, name)] == ["caf?.yaml"]


def test_steps_that_need_the_status_subresource_are_kept_apart(tmp_path):
    (tmp_path / "crd.yaml").write_text(to_yaml(SCENARIOS["status"][0]))
    (finding,) = findings(tmp_path, "crd.yaml")
    assert (finding["steps"], len(finding["status_steps"])) == ([], 3)


def test_formats_for_ci(folder):
    results = json.loads(audit(folder, ".", "-o", "sarif").stdout)["runs"][0]["results"]
    assert {result["ruleId"] for result in results} == {*CHECKS, "not-checked"}
    assert (
        len(ElementTree.fromstring(audit(folder, ".", "-o", "junit").stdout).findall(".//failure"))
        == 3
    )
    assert "::error file=bypass.yaml,line=30" in audit(folder, ".", "-o", "github").stdout
    assert "3 errors, 4 warnings in 6 CRDs" in audit(folder, ".", "-o", "markdown").stdout


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("bypass.yaml", 1),
        ("bypass.yaml --fail-on never", 0),
        ("bypass.yaml --skip bypass", 0),
        ("unenforced.yaml", 0),
        ("unenforced.yaml --fail-on warning", 1),
        ("uninstallable.yaml --check bypass", 0),
        ("uninstallable.yaml --check bypass --strict", 1),
        ("bypass.yaml --check wedge --skip wedge", 2),
        ("bypass.yaml --check wedge --fix", 2),
        ("- --fix", 2),
    ],
)
def test_exit_status(arguments, status, folder):
    assert audit(folder, *arguments.split()).returncode == status


def test_bad_files_do_not_stop_the_others(folder):
    good = (folder / "bypass.yaml").read_text()
    (folder / "a-syntax.yaml").write_text("apiVersion: v1\nkind: [\n")
    (folder / "a-storage.yaml").write_text(good.replace("storage: true", "storage: false"))
    (folder / "a-name.yaml").write_text(good.replace("name: archives.", "name: archive."))
    (folder / "notes.txt").write_text("not a manifest")
    (folder.parent / "map.yaml").write_text(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"
    )
    result = audit(folder, ".", "../map.yaml", "missing.yaml")
    assert result.returncode == 2
    assert "3 errors, 4 warnings in 6 CRDs; 1 not checked; 5 inputs could not" in result.stdout
    assert_snapshot(result.stderr, SNAPSHOTS / "bad-files.txt")


def test_a_folder_without_crds_is_not_clean(tmp_path):
    result = audit(tmp_path, ".")
    assert (result.returncode, result.stderr) == (2, "setonce: no CustomResourceDefinition in .\n")


def test_standard_input(folder):
    result = audit(folder, "-", stdin=(folder / "bypass.yaml").read_text())
    assert "<stdin>:30" in result.stdout


def test_progress_is_drawn_only_on_a_terminal(folder):
    assert audit(folder, ".").stderr == ""
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "setonce", "audit", "."]
    subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=terminal)
    drawn = os.read(screen, 65536).decode()
    for end in screen, terminal:
        os.close(end)
    assert "Auditing" in drawn
    assert f"{len(CHECKS)}/{len(CHECKS)}" in drawn


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_fix_only_adds_lines(newline, folder):
    file = folder / "bypass.yaml"
    file.write_text(file.read_text(), newline=newline)
    before = file.read_bytes().decode().splitlines(keepends=True)
    result = audit(folder, "bypass.yaml", "--fix")
    after = file.read_bytes().decode().splitlines(keepends=True)
    changes = [line for line in difflib.ndiff(before, after) if line[0] != " "]
    assert result.returncode == 0
    assert [(line[0], line.endswith(newline)) for line in changes] == [("+", True)] * 4
    assert_snapshot(result.stdout, SNAPSHOTS / "fix.txt")


def test_a_suggested_policy_is_one_that_enforce_takes_and_that_ends_the_findings(folder):
    said = "Immutable."
    listed = array(struct(id=text(description=said)))
    nested = struct(id=text(description=said)) | {"description": said}
    (folder / "more.yaml").write_text(to_yaml(crd(root(listed=listed, nested=nested))))
    crds = "unenforced.yaml", "more.yaml"
    audit(folder, *crds, "--suggest-policy")
    enforced = setonce("enforce", "--crds", crds[0], "--crds", crds[1], cwd=folder)
    assert enforced.returncode == 0, enforced.stderr
    (folder / "enforced.yaml").write_text(enforced.stdout)
    assert [f["field"] for f in findings(folder, "enforced.yaml")] == ["spec.listed[*].id"]
    assert "# needs list keys on spec.listed" in (folder / "setonce.yaml").read_text()


@pytest.mark.parametrize(
    ("description", "mode"),
    [
        ("Immutable. It can only be set at creation.", "immutable"),
        ("It can only be set when TLS is on, and cannot be changed.", "set-once"),
    ],
)
def test_a_suggested_mode_allows_a_late_value_unless_the_description_forbids_it(
    tmp_path, description, mode
):
    (tmp_path / "crd.yaml").write_text(to_yaml(crd(root(zone=text(description=description)))))
    audit(tmp_path, "crd.yaml", "--suggest-policy")
    assert f"spec.zone: {mode} " in (tmp_path / "setonce.yaml").read_text()


def test_a_policy_is_never_overwritten(folder):
    (folder / "setonce.yaml").write_text("mine")
    assert audit(folder, "unenforced.yaml", "--suggest-policy").returncode == 2
    assert (folder / "setonce.yaml").read_text() == "mine"


def test_odd_names_stay_text(tmp_path):
    name = "../a\n$(touch x)\x1b[31m"
    schema = root(
        **{name: text(SAME, description="Immutable\x1b[2J."), "b": text(description="Immutable.")}
    )
    (tmp_path / "crd.yaml").write_text(to_yaml(crd(schema)))
    result = audit(tmp_path, "crd.yaml", "--reproduce", "out")
    assert "\x1b" not in result.stdout
    scripts = list((tmp_path / "out").glob("*/*/replay.sh"))
    assert len(scripts) == 2
    lines = [line for script in scripts for line in script.read_text().splitlines()]
    assert all(line.startswith("#") for line in lines if "touch" in line)


def test_reproductions_run_on_a_real_server(folder, plane, program):
    (folder / "unenforced.yaml").unlink()
    (folder / "respelling.yaml").unlink()
    (folder / "status.yaml").write_text(
        to_yaml(crd(struct(status=struct(x=text(SAME))), status=True))
    )
    audit(folder, ".", "--reproduce", "out")
    path = f"{Path(program('kubectl')).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "HOME": str(folder)}
    scripts = sorted((folder / "out").glob("*/*/replay.sh"))
    running = [subprocess.Popen(["sh", script], env=env) for script in scripts]
    assert [process.wait() for process in running] == [0] * 4


@pytest.mark.server
def test_verify_starts_a_server_of_its_own(folder, program):
    program("kube-apiserver")
    result = audit(folder, ".", "--verify")
    assert result.returncode == 1
    assert "6 of 6 confirmed by a real server" in result.stdout


def test_verify_without_a_server_changes_nothing(folder):
    before = (folder / "bypass.yaml").read_text()
    result = audit(folder, ".", "--fix", "--verify", env={"PATH": "", "KUBEBUILDER_ASSETS": ""})
    assert (result.returncode, "cannot find etcd" in result.stderr) == (2, True)
    assert (folder / "bypass.yaml").read_text() == before


def test_the_text_joins_findings_with_one_cause(tmp_path):
    template = struct(spec=struct(a=text(SAME), b=text(SAME)))
    fields = {"x": text(SAME), "y": text(SAME)}
    loose = struct(spec=struct(required=["x", "y"], template=template, **fields))
    (tmp_path / "crd.yaml").write_text(to_yaml(definition := crd(loose)))
    printed = audit(tmp_path, "crd.yaml").stdout
    assert (
        len(findings(tmp_path, "crd.yaml")),
        printed.count(definition["metadata"]["name"] + " v1"),
    ) == (4, 2)
    waiver = next(line for line in printed.splitlines() if '"check": "any"' in line)
    (tmp_path / "setonce.yaml").write_text(f"version: 1\naudit:\n  waivers:\n{waiver}\n")
    assert audit(tmp_path, "crd.yaml").returncode == 0
