"""A commit that changes one application of a Flux repository, as the repository grows."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

_RUNS = 5
_GIT = ["git", "-c", "user.name=Bench", "-c", "user.email=bench@example.com"]
_UNIT = """\
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {{name: {name}, namespace: flux-system}}
spec:
  interval: 10m
  path: ./{path}
  prune: true
  sourceRef: {{kind: GitRepository, name: flux-system}}
"""
_RELEASE = """\
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {{name: {name}, namespace: shop}}
spec:
  chart:
    spec:
      chart: ./charts/app
      sourceRef: {{kind: GitRepository, name: flux-system, namespace: flux-system}}
  values: {{class: {storage_class}}}
"""
_CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: "{{ .Release.Name }}"}
spec:
  accessModes: [ReadWriteOnce]
  storageClassName: {{ .Values.class }}
  resources: {requests: {storage: 1Gi}}
"""


def _write_repository(folder, applications):
    """Each application is two units: a Kustomization, and the HelmRelease that it holds."""
    root = _UNIT.format(name="flux-system", path="clusters/prod")
    files = {
        "clusters/prod/flux-system/gotk-sync.yaml": root,
        "charts/app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
        "charts/app/templates/claim.yaml": _CLAIM,
    }
    for name in (f"app-{number}" for number in range(applications)):
        files[f"clusters/prod/{name}.yaml"] = _UNIT.format(name=name, path=f"apps/{name}")
        files[f"apps/{name}/kustomization.yaml"] = "resources: [release.yaml]"
        files[f"apps/{name}/release.yaml"] = _RELEASE.format(name=name, storage_class="slow")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for command in (
        ["init", "--quiet"],
        ["add", "--all"],
        ["commit", "--quiet", "--message=Start"],
        ["gc", "--quiet"],
    ):
        subprocess.run([*_GIT, *command], cwd=folder, check=True)
    edited = _RELEASE.format(name="app-7", storage_class="fast")
    (folder / "apps/app-7/release.yaml").write_text(edited)


def _cost(command, folder, status, cache):
    """Return the CPU seconds of a run and its children, and the megabytes of the largest."""
    env = os.environ | {"XDG_CACHE_HOME": str(cache)}
    child = subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.DEVNULL)
    _, ended, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(ended)
    if child.returncode != status:
        sys.exit(f"{command[0]} ended with status {child.returncode}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def _cold_and_warm(folder, base, status):
    command = [sys.executable, "-m", "setonce", "check", "--offline", f"--base={base}"]
    runs = []
    for _ in range(_RUNS):
        with tempfile.TemporaryDirectory() as cache:
            runs.append([_cost(command, folder, status, cache) for _ in ("cold", "warm")])
    cold, warm = (statistics.median(run[index][0] for run in runs) for index in (0, 1))
    return cold, warm, max(megabytes for run in runs for _, megabytes in run)


def repositories(folder):
    results = []
    for count in 100, 1000:
        (folder / str(count)).mkdir()
        _write_repository(folder / str(count), count)
        results.append(_cold_and_warm(folder / str(count), "HEAD", 1))
        print(
            "{:,} Kustomizations: {:.2f} s of CPU, {:.2f} s with a warm cache, {:.0f} MB".format(
                count, *results[-1]
            )
        )
    print(
        f"growth: {results[1][0] / results[0][0]:.1f}, and {results[1][1] / results[0][1]:.1f} warm"
    )
    if clone := os.environ.get("SETONCE_BENCH_REPOSITORY"):
        _beside_flux_local(Path(clone), os.environ["SETONCE_BENCH_ENTRY_POINT"], folder)


def _beside_flux_local(clone, entry_point, folder):
    """The clone's last commit is checked. flux-local must be on PATH."""
    cold, warm, _ = _cold_and_warm(clone, "HEAD~1", 0)
    listing = ["flux-local", "get", "ks", "--all-namespaces", "--path", entry_point]
    theirs, _ = _cost(listing, clone, 0, folder)
    print(
        f"{clone.name}: {cold:.2f} s of CPU, {warm:.2f} s warm; flux-local lists one revision in "
        f"{theirs:.1f} s, which is {theirs / cold:.1f} and {theirs / warm:.1f} times as long"
    )
