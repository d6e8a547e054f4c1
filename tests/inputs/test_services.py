"""What GitHub and GitLab require of a report, and how reports on many clusters read."""

import json
from pathlib import Path
from xml.etree import ElementTree

import click
import pytest
from msgspec.structs import replace

from setonce import Finding
from setonce._checking.results import ObjectReport, Report, UnitReport
from setonce._reports.check import text
from setonce._reports.check.digest import digest_of
from setonce._reports.formats import FORMATS
from setonce._reports.formats.digest import render_as
from tests.inputs.support import commit, deployment, write
from tests.support.cli import setonce
from tests.support.snapshots import assert_snapshot

FROZEN = Finding(
    code="immutable",
    severity="error",
    message="cannot change",
    path=("spec", "serviceName"),
    old="db",
    new="database",
    file="apps/db.yaml",
    line=6,
)
REJECTED = ObjectReport(
    api_version="apps/v1",
    kind="StatefulSet",
    namespace="shop",
    name="db",
    verdict="rejected",
    outcome="fails",
    findings=(FROZEN,),
    unit="HelmRelease shop/db",
)


def rendered(name, report):
    if name == "text":
        return click.unstyle(text.render(report))
    return render_as(name, digest_of(report, strict=False))


def unit(name, cluster, state, code, message):
    severity = "error" if state == "failed" else "note"
    finding = Finding(code=code, severity=severity, message=message, file="apps/ks.yaml", line=2)
    return UnitReport(id=name, cluster=cluster, state=state, file=finding.file, findings=(finding,))


@pytest.fixture
def fleet():
    """Six clusters have the same faults, and a seventh has another old value."""
    clusters = [f"prod-{number}" for number in range(6)]
    objects = [replace(REJECTED, cluster=cluster) for cluster in clusters]
    objects.append(replace(REJECTED, cluster="test", findings=(replace(FROZEN, old="pg"),)))
    failure = "failed", "render-failed", "kustomize build failed:\nno such file"
    gap = "unknown", "not-rendered", "cannot get the chart"
    kinds = [("Kustomization web", failure), ("HelmRelease a", gap), ("HelmRelease b", gap)]
    units = [unit(name, cluster, *fault) for cluster in clusters for name, fault in kinds]
    return Report(ok=False, objects=tuple(objects), units=tuple(units))


@pytest.mark.parametrize("name", ["text", "markdown", "github"])
def test_what_is_alike_in_many_clusters_is_said_once(fleet, name):
    assert_snapshot(rendered(name, fleet), Path(__file__).parent / f"snapshots/fleet-{name}.txt")


def test_an_alert_outlives_the_addition_of_a_cluster(fleet):
    def fingerprints(objects):
        log = json.loads(rendered("sarif", Report(ok=False, objects=objects)))
        return [result["partialFingerprints"] for result in log["runs"][0]["results"]]

    both = fingerprints(fleet.objects)
    assert (len(both), both[:1]) == (2, fingerprints(fleet.objects[:2]))
    assert both[0] != both[1]


def test_junit_has_a_case_for_each_cluster_and_no_name_twice(fleet):
    report = replace(fleet, objects=(*fleet.objects, REJECTED, REJECTED))
    cases = list(ElementTree.fromstring(rendered("junit", report)).iter("testcase"))
    assert len({(case.get("classname"), case.get("name")) for case in cases}) == len(cases) == 27


@pytest.mark.parametrize("name", ["text", *FORMATS])
def test_the_same_object_in_two_folders_is_told_apart(repository, name):
    commit({"staging/web.yaml": deployment(), "prod/web.yaml": deployment()})
    write({"prod/web.yaml": deployment("shop")})
    output = setonce("check", "--base=HEAD", "staging", "prod", "-o", name).stdout
    assert "prod" in output.replace("prod/web.yaml", "")


def test_sarif_has_all_that_github_requires():
    bare = replace(REJECTED, findings=(replace(FROZEN, file=None, line=None),))
    (run,) = json.loads(rendered("sarif", Report(ok=False, objects=(bare,))))["runs"]
    (rule,), (result,) = run["tool"]["driver"]["rules"], run["results"]
    assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    location = result["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"]
    assert location["region"].keys() == {"startLine", "startColumn", "endLine", "endColumn"}


def test_sarif_stays_within_githubs_limits(monkeypatch):
    monkeypatch.setattr("setonce._reports.formats.sarif._MAX_RESULTS", 2)
    long = replace(FROZEN, message="long " * 10_000)
    report = Report(ok=False, objects=(replace(REJECTED, findings=(long,) * 3),))
    (run,) = json.loads(log := rendered("sarif", report))["runs"]
    assert (len(run["results"]), len(log) < 12_000) == (2, True)
    assert "1 more results" in json.dumps(run["invocations"])


def test_sarif_names_the_real_file_from_the_repositorys_root(repository):
    write({"apps/old.yaml": deployment(), "shared/web.yaml": deployment("shop")})
    Path("apps/new.yaml").symlink_to("../shared/web.yaml")
    log = json.loads(setonce("check", "old.yaml", "new.yaml", "-o", "sarif", cwd="apps").stdout)
    location = log["runs"][0]["results"][0]["locations"][0]["physicalLocation"]
    assert location["artifactLocation"]["uri"] == "shared/web.yaml"


class TestReportFiles:
    @pytest.fixture(autouse=True)
    def _update(self):
        write({"old.yaml": deployment(), "new.yaml": deployment("shop")})

    def test_each_format_replaces_its_own_report_and_a_failed_run_leaves_none(self, check):
        names = "text", "json", *FORMATS
        flags = [part for name in names for part in ("--report", name, f"out.{name}")]
        for new, word in ("new.yaml", "rejected"), ("old.yaml", "accepted"):
            check("old.yaml", new, *flags)
            assert word in Path("out.text").read_text()
        assert len(list(Path().glob("out.*"))) == len(names)
        assert setonce("check", "old.yaml", "missing.yaml", *flags).returncode == 2
        assert list(Path().glob("out.*")) == []

    def test_a_manifest_is_not_replaced(self):
        done = setonce("check", "--report", "junit", "new.yaml", "old.yaml", ".")
        assert (done.returncode, Path("new.yaml").read_text()) == (2, deployment("shop"))
        assert "new.yaml: it is not a report" in done.stderr

    def test_none_is_written_unless_all_can_be(self):
        flags = "--report", "text", "a.txt", "--report", "junit", "missing/a.xml"
        assert setonce("check", "old.yaml", "new.yaml", *flags).returncode == 2
        assert sorted(path.name for path in Path().iterdir()) == ["new.yaml", "old.yaml"]

    def test_a_report_that_is_overwritten_in_place_stays(self, check):
        check("old.yaml", "new.yaml", "--report", "text", "a.txt")
        Path("b.txt").hardlink_to("a.txt")
        check("old.yaml", "old.yaml", "--report", "text", "a.txt")
        assert Path("a.txt").read_text() == Path("b.txt").read_text() == "1 accepted\n"

    def test_a_stream_is_written_to(self):
        done = setonce("check", "old.yaml", "new.yaml", "--report", "github", "/dev/stderr")
        assert done.stderr.startswith("::error ")
