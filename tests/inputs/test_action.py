"""The GitHub Action's steps and the GitLab job, run as their runners run them."""

import hashlib
import io
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from tests.inputs.support import CLAIM, commit, deployment, git, write
from tests.support.sources import write_files

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}


@pytest.fixture
def step(tmp_path):
    """Runs a step, with this setonce as the installed one."""
    (tmp_path / "setonce").symlink_to(sys.prefix)

    def run(name, inputs, context, **variables):
        given = {key: spec["default"] for key, spec in ACTION["inputs"].items()} | inputs
        context |= {f"inputs.{key}": value for key, value in given.items()}
        env = {key: context[text.strip("${ }")] for key, text in STEPS[name]["env"].items()}
        env |= {"GITHUB_ACTION_PATH": str(ROOT), "RUNNER_TEMP": str(tmp_path), **variables}
        command = ["bash", "-eo", "pipefail", "-c", STEPS[name]["run"]]
        return subprocess.run(command, env=os.environ | env, capture_output=True, encoding="utf-8")

    return run


@pytest.fixture
def branch(repository):
    """The selector has changed since origin/main."""
    commit({"my apps/web.yaml": deployment()})
    git("update-ref", "refs/remotes/origin/main", "HEAD")
    commit({"my apps/web.yaml": deployment("shop")})


@pytest.fixture
def action(branch, step, tmp_path):
    def run(base_ref="main", before="", ref="refs/heads/topic", **inputs):
        context = {
            "github.event.merge_group.base_sha || github.event.before": before,
            "github.event.repository.default_branch": "main",
        }
        output, summary = tmp_path / "output", str(tmp_path / "summary")
        output.write_text("")
        files = {"GITHUB_OUTPUT": str(output), "GITHUB_STEP_SUMMARY": summary}
        done = step("check", inputs, context, GITHUB_BASE_REF=base_ref, GITHUB_REF=ref, **files)
        return done, dict(line.split("=", 1) for line in output.read_text().splitlines())

    return run


@pytest.mark.parametrize("inputs", [{}, {"paths": "my apps\n", "deployer": "kubectl"}])
def test_a_pull_request(action, tmp_path, inputs):
    done, outputs = action(**inputs)
    assert (done.returncode, outputs["status"]) == (1, "1")
    assert outputs.keys() >= ACTION["outputs"].keys()
    stop, *log = done.stdout.splitlines()
    resumed = log.index(f"::{stop.removeprefix('::stop-commands::')}::")
    assert "will be rejected" in log[0]
    assert log[resumed + 1].startswith("::error file=my apps/web.yaml,line=8,")
    assert (tmp_path / "summary").read_bytes() == Path(outputs["markdown"]).read_bytes()
    assert len(json.loads(Path(outputs["sarif"]).read_bytes())["runs"][0]["results"]) == 1


def test_the_deployer_is_detected_unless_it_is_given(action, program):
    program("kustomize")
    source = {"kind": "GitRepository", "name": "flux-system"}
    entry = {
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "apps", "namespace": "flux-system"},
        "spec": {"interval": "1h", "path": "./apps", "prune": True, "sourceRef": source},
    }
    commit({"cluster/apps.yaml": entry, "apps/web.yaml": deployment(), "apps/data.yaml": CLAIM})
    Path("apps/data.yaml").unlink()
    assert "DATA LOSS" in action(base="HEAD")[0].stdout
    assert action(base="HEAD", deployer="kubectl", paths="apps")[0].returncode == 0


def test_a_push(action):
    assert action(base_ref="", before=git("rev-parse", "HEAD").strip())[0].returncode == 0
    assert action(base_ref="", before="0" * 40)[0].returncode == 1
    assert action(base="HEAD")[0].returncode == 0
    assert action(args="\r\n  --warn-only\r\n")[0].returncode == 0


def test_a_force_push(action, tmp_path):
    origin = tmp_path / "origin"
    git("clone", "--quiet", ".", origin)
    git("-C", origin, "commit", "--allow-empty", "--message=later dropped")
    before = git("-C", origin, "rev-parse", "HEAD").strip()
    done, _ = action(base_ref="", before=before)
    assert (done.returncode, "the default branch is the base" in done.stdout) == (1, True)
    assert action(base_ref="", before=before, ref="refs/heads/main")[0].returncode == 2
    git("remote", "add", "origin", origin)
    assert action(base_ref="", before=before, ref="refs/heads/main")[0].returncode == 0


@pytest.mark.parametrize("name", ["paths", "base", "deployer", "args"])
def test_an_input_is_never_shell_code(action, name):
    done, outputs = action(**{name: '--x"; $(touch ran) `touch ran` *'})
    assert (done.returncode, outputs) == (2, {"status": "2"})
    assert not Path("ran").exists()


def test_the_folder_that_is_kept_holds_the_downloads(action, site, tmp_path):
    write({"a.yaml": {"apiVersion": "example.com/v1", "kind": "A", "metadata": {"name": "a"}}})
    write_files(site.folder, {"example.com/a_v1.json": "{}"})
    first, second = (action(args=f"--catalog={site.url}")[1]["cache"] for _ in range(2))
    (path,) = {STEPS[name]["with"]["path"] for name in ("restore", "save")}
    assert list(Path(path.replace("${{ runner.temp }}", str(tmp_path))).glob("store/sources/*"))
    assert first == second
    assert first.startswith(STEPS["restore"]["with"]["restore-keys"])
    write_files(site.folder, {"example.com/a_v1.json": '{"type": "object"}'})
    assert action(args=f"--catalog={site.url}")[1]["cache"] != first


class TestComment:
    """A small stand-in for GitHub's API holds the comments."""

    @pytest.fixture
    def comments(self, site):
        held = [{"id": 1, "body": "Looks good", "user": {"login": "author", "type": "User"}}]

        def sent(handler):
            return json.loads(handler.rfile.read(int(handler.headers["Content-Length"])))

        def listing(handler):
            if handler.command == "POST":
                bot = {"login": "github-actions[bot]", "type": "Bot"}
                held.append({"id": len(held) + 1, "user": bot} | sent(handler))
                return handler.reply(201, b"{}")
            page = int(handler.path.rpartition("=")[2])
            return handler.reply(200, json.dumps(held[page - 1 : page]).encode())

        def editing(handler):
            held[int(handler.path.rpartition("/")[2]) - 1] |= sent(handler)
            handler.reply(200, b"{}")

        site.routes["/repos/a/b/issues/7/comments"] = listing
        site.routes |= {f"/repos/a/b/issues/comments/{n}": editing for n in range(9)}
        return held

    @pytest.fixture
    def post(self, step, site):
        def run(report, **inputs):
            write({"report.md": report or ""})
            context = {
                "github.event.pull_request.number": "7",
                "steps.check.outputs.markdown": "report.md" if report else "",
            }
            github = {"API_URL": site.url, "REPOSITORY": "a/b", "WORKFLOW": "ci", "JOB": "check"}
            variables = {f"GITHUB_{name}": value for name, value in github.items()}
            done = step("comment", {"token": "t0ken"} | inputs, context, **variables)
            assert (done.returncode, done.stderr) == (0, "")
            return done.stdout

        return run

    def test_each_job_keeps_one_up_to_date(self, post, comments, site):
        post("first")
        comments[0]["body"] = copied = comments[1]["body"]
        post("another job", args="--only=prod")
        post("second")
        assert [c["body"].split("\n")[0] for c in comments[1:]] == ["second", "another job"]
        assert comments[0]["body"] == copied
        post(None)
        assert "could not run" in comments[1]["body"]
        assert {authorization for _, authorization in site.requests} == {"Bearer t0ken"}

    def test_a_token_that_may_not_comment_fails_nothing(self, post, site):
        site.needs_login = True
        assert post("report").startswith("::warning title=setonce::The comment was not posted")


def test_missing_renderers_are_installed_if_their_checksums_fit(site, tmp_path, program):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in [
        "bash",
        "curl",
        "grep",
        "gzip",
        "mkdir",
        "mktemp",
        "mv",
        "openssl",
        "rm",
        "sed",
        "tar",
        "tr",
        "uname",
    ]:
        (tools / name).symlink_to(program(name))
    machine = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    system = platform.system().lower()
    helm = f"helm-v4.2.0-{system}-{machine}.tar.gz"
    kustomize = f"kustomize/v5.8.1/kustomize_v5.8.1_{system}_{machine}.tar.gz"
    for name, member, sums in [
        (helm, f"{system}-{machine}/helm", f"{helm}.sha256sum"),
        (kustomize, "kustomize", "kustomize/v5.8.1/checksums.txt"),
    ]:
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            tar.addfile(tarfile.TarInfo(member))
        line = f"{hashlib.sha256(archive.getvalue()).hexdigest()}  {Path(name).name}\n"
        write_files(site.folder, {name: archive.getvalue(), sums: f"0  other.tar.gz\n{line}"})

    def installed():
        shutil.rmtree("bin", ignore_errors=True)
        env = {f"SETONCE_{name}_DOWNLOADS": site.url for name in ("HELM", "KUSTOMIZE")}
        script = ROOT / "integrations/install-renderers.sh"
        subprocess.run([tools / "bash", script, "bin"], env=env | {"PATH": tools}, check=True)
        return sorted(path.name for path in Path().glob("bin/*"))

    assert installed() == ["helm", "kustomize"]
    (tools / "kustomize").symlink_to(tools / "bash")
    assert installed() == ["helm"]
    write_files(site.folder, {helm: "tampered with"})
    assert installed() == []


def test_the_example_workflow_passes_actionlint(repository, program):
    def lint(workflow):
        write({".github/workflows/setonce.yaml": workflow})
        return subprocess.run([program("actionlint")], capture_output=True, text=True)

    write({".github/setonce/action.yml": (ROOT / "action.yml").read_text()})
    workflow = (ROOT / "examples/ci/workflow.yaml").read_text()
    done = lint(workflow)
    assert (done.returncode, done.stdout) == (0, "")
    assert "not defined in action" in lint(workflow.replace("comment:", "coment:")).stdout
    # actionlint reads no action's steps, so they are put into a workflow.
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    job = {"runs-on": "ubuntu-latest", "steps": ACTION["runs"]["steps"]}
    done = lint(yaml.safe_dump({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"a": job}}))
    assert (done.returncode, done.stdout) == (0, "")


def test_the_gitlab_job_leaves_the_files_that_it_names(branch):
    job = yaml.safe_load((ROOT / "examples/ci/gitlab-ci.yml").read_text())["setonce"]
    env = os.environ | {"CI_MERGE_REQUEST_DIFF_BASE_SHA": git("rev-parse", "HEAD~").strip()}
    assert subprocess.run(["sh", "-ec", "\n".join(job["script"])], env=env).returncode == 1
    assert ElementTree.parse(job["artifacts"]["reports"]["junit"]).getroot().get("failures") == "1"
    assert "+      app: shop" in Path(*job["artifacts"]["paths"]).read_text()
