import difflib
import shutil
from pathlib import Path

import pytest
import yaml

from tests.support.cli import setonce

EXAMPLES = Path(__file__).parents[2] / "examples"
VERSION_1 = Path(__file__).with_name("version-1")
EMPTY = "version: 1\n"


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(EXAMPLES / "load-test", tmp_path / "work")


def enforce(folder, *options, **more):
    return setonce("enforce", "--crds", "crds", *options, cwd=folder, **more)


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_it_prints_whole_crds_and_policies_and_changes_no_file(folder):
    before, done = contents(folder), enforce(folder)
    kinds = [obj["kind"] for obj in yaml.safe_load_all(done.stdout)]
    policy = "ValidatingAdmissionPolicy"
    assert kinds == ["CustomResourceDefinition", policy, f"{policy}Binding"]
    assert "spec.region: crd (" in done.stderr
    assert (done.returncode, contents(folder)) == (0, before)


def test_write_adds_lines_once_and_takes_them_back(folder):
    crd = folder / "crds" / "loadzones.yaml"
    before, printed = crd.read_text(), enforce(folder).stdout
    assert enforce(folder, "--check").returncode == 1
    assert crd.read_text() == before
    assert enforce(folder, "--write").returncode == 0
    written = contents(folder)
    lost = [
        d for d in difflib.ndiff(before.split("\n"), crd.read_text().split("\n")) if d[0] == "-"
    ]
    assert [line.split()[1] for line in lost] == ["description:"] * 2
    stored = crd.read_text() + (folder / "setonce.generated.yaml").read_text()
    assert list(yaml.safe_load_all(stored)) == list(yaml.safe_load_all(printed))
    again = enforce(folder, "--write")
    assert (again.stdout, contents(folder)) == ("all files are up to date\n", written)
    assert enforce(folder, "--check").returncode == 0
    (folder / "setonce.yaml").write_text(EMPTY)
    dropped = enforce(folder, "--write")
    assert (
        "kubectl delete validatingadmissionpolicy setonce.loadzones.load.example" in dropped.stdout
    )
    assert (crd.read_text(), "setonce.generated.yaml" in contents(folder)) == (before, False)


def test_marks_of_version_1_are_still_told_from_the_authors(tmp_path):
    """The files in version-1/ are as users have them. Never edit them."""
    folder = shutil.copytree(VERSION_1, tmp_path / "work")
    (folder / "setonce.yaml").write_text(EMPTY)
    done = enforce(folder, "--write")
    assert (
        "kubectl delete validatingadmissionpolicybinding setonce.boxes.example.com" in done.stdout
    )
    assert (folder / "crds" / "boxes.yaml").read_text() == (folder / "as-written.yaml").read_text()


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("setonce.yaml", "    spec.imgae: immutable\n", "setonce.yaml:8: "),
        ("setonce.generated.yaml", "my: notes\n", "setonce did not write this file"),
        ("crds/zz.yaml", "a: [\n", "crds/zz.yaml:1: not valid YAML"),
    ],
)
def test_bad_input_changes_no_file(folder, file, text, message):
    with (folder / file).open("a") as stream:
        stream.write(text)
    before, done = contents(folder), enforce(folder, "--write")
    assert (done.returncode, done.stdout, contents(folder)) == (2, "", before)
    assert message in done.stderr


def test_crds_from_standard_input_can_be_printed_but_not_written(folder):
    text = (folder / "crds" / "loadzones.yaml").read_text()
    assert (
        setonce("enforce", "--crds", "-", stdin=text, cwd=folder).stdout == enforce(folder).stdout
    )
    done = setonce("enforce", "--crds", "-", "--write", stdin=text, cwd=folder)
    assert (done.returncode, "only a CRD that is written in a file" in done.stderr) == (2, True)


def test_copies_of_a_crd_are_all_edited_unless_they_differ(folder):
    first, second = folder / "crds" / "loadzones.yaml", folder / "crds" / "copy.yaml"
    shutil.copy(first, second)
    assert enforce(folder, "--write").returncode == 0
    assert "setonce:v1" in first.read_text() == second.read_text()
    second.write_text(second.read_text().replace("Namespaced", "Cluster"))
    assert "differs from its copy in" in enforce(folder, "--check").stderr


def test_a_webhook_comes_with_what_runs_it_and_is_unregistered_first(folder):
    policy = folder / "setonce.yaml"
    policy.write_text(f"{policy.read_text()}engine: webhook\n")
    assert enforce(folder, "--write", "-n", "guard", "--image", "mine:1").returncode == 0
    assert "image: mine:1" in (folder / "setonce.generated.yaml").read_text()
    policy.write_text(EMPTY)
    commands = [line for line in enforce(folder, "--write").stdout.split("\n") if "kubectl" in line]
    assert "validatingwebhookconfiguration" in commands[0]
    assert not any("delete namespace" in command for command in commands)
