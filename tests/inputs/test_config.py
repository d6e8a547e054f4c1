"""The `check:` section of setonce.yaml, and where the file is looked for."""

import json
from pathlib import Path

import jsonschema
import pytest

import setonce as api
from setonce import InputError
from tests.inputs.support import deployment, git, widget, widget_crd, write
from tests.support.cli import setonce

SCHEMA = json.loads((Path(__file__).parents[2] / "setonce.schema.json").read_text())
FROZEN_IMAGE = {"version": 1, "kinds": {"Deployment.apps": {"spec.template": "immutable"}}}


def configure(**settings):
    config = {"version": 1, "check": {k.replace("_", "-"): v for k, v in settings.items()}}
    jsonschema.validate(config, SCHEMA)
    write({"setonce.yaml": config})


def test_the_file_is_found_from_a_folder_below_it(check, monkeypatch):
    write({"app/old.yaml": deployment(), "app/new.yaml": deployment(image="web:2")})
    write({"setonce.yaml": FROZEN_IMAGE})
    monkeypatch.chdir("app")
    assert check("old.yaml", "new.yaml").status == 1
    assert "policy" in setonce("explain", "Deployment").stdout
    git("init", "--quiet")
    assert check("old.yaml", "new.yaml").status == 0, "the search ends at the repository's root"


def test_paths_start_at_the_files_folder(check, monkeypatch):
    write({"vendor/crd.yaml": widget_crd("example.com")})
    for side, size, app in ("old", "s", "web"), ("new", "m", "shop"):
        files = {"one.yaml": widget("example.com", size), "web.yaml": deployment(app)}
        write(files, f"app/{side}")
    configure(crds=["vendor"], exclude=["app/*/web.yaml"])
    monkeypatch.chdir("app")
    assert check("old", "new").verdicts == {"one": "rejected"}
    report = api.check("old", "new", policy="../setonce.yaml")
    assert [(o.name, o.verdict) for o in report.objects] == [("one", "rejected")]


def test_a_flag_wins_over_the_file(check):
    write({"web.yaml": deployment()})
    configure(kubernetes_version="1.98")
    assert "1.98" in check("web.yaml", "web.yaml").notes[0]
    configure(
        kubernetes_version="1.98", clusters={"a": {"path": ".", "kubernetes-version": "1.99"}}
    )
    assert "1.99" in check("web.yaml", "web.yaml").notes[0]
    assert check("web.yaml", "web.yaml", "--kubernetes-version=1.33").notes == []


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("  exlude: [a]\n", "3: unknown key exlude; did you mean exclude?"),
        ("  kubernetes_version: '1.33'\n", "3: .*did you mean kubernetes-version?"),
        ("  kubernetes-version: 1.30\n", "3: kubernetes-version must be text; quote it"),
        ("  kubernetes-version: latest\n", '3: "latest" is not a Kubernetes version'),
        ("  exclude: archive\n", r"3: exclude must be a list, as in \[archive\]"),
        ("  clusters:\n    prod:\n      pth: a\n", "5: unknown key pth; did you mean path?"),
    ],
)
def test_a_mistake_gets_its_line_and_the_nearest_key(check, section, message):
    write({"web.yaml": deployment(), "setonce.yaml": f"version: 1\ncheck:\n{section}"})
    with pytest.raises(InputError, match=f"^setonce.yaml:{message}"):
        check("web.yaml", "web.yaml")
