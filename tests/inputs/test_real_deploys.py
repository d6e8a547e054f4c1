"""What check says beforehand is what kubectl then meets on a real server."""

import uuid

import pytest

from tests.inputs.support import (
    commit,
    deployment,
    edit,
    job,
)


@pytest.fixture
def namespace(client, plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    monkeypatch.setenv("KUBECACHEDIR", str(plane.folder / "kubectl-cache"))
    name = f"deploys-{uuid.uuid4().hex[:8]}"
    assert client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).ok
    return name


def test_kubectl_apply_k_along_a_history(repository, check, kubectl, on_path, namespace):
    on_path("kustomize")
    overlay = "overlays/prod/kustomization.yaml"
    generator = "configMapGenerator: [{name: env, literals: [a=one], options: {immutable: true}}]"
    commit(
        {
            "base/kustomization.yaml": "resources: [web.yaml, job.yaml]\n",
            "base/web.yaml": deployment(),
            "base/job.yaml": job(),
            overlay: f"resources: [../../base]\nnamespace: {namespace}\n{generator}\n#more",
        }
    )
    assert kubectl("apply", "-k", "overlays/prod").returncode == 0
    history = [
        ("base/web.yaml", "web:1", "web:2", set()),
        (overlay, "a=one", "a=two", set()),  # the hash in its name makes it a new object
        ("base/job.yaml", "migrate:1", "migrate:2", {"migrate"}),
        (overlay, "#more", "labels: [{pairs: {team: a}}]", set()),
        (overlay, "{team: a}", "{team: a}, includeSelectors: true", {"web", "migrate"}),
        (overlay, "{team: a}", "{team: b}", set()),
    ]
    for file, old, new, expected in history:
        edit(file, old, new)
        commit()
        checked = check("--base", "HEAD~", "overlays")
        applied = kubectl("apply", "-k", "overlays/prod")
        refused = {name for name in ("web", "migrate") if f'"{name}" is invalid' in applied.stderr}
        assert (
            {o["name"] for o in checked.objects if o["outcome"] == "fails"} == refused == expected
        )
        assert checked.status == applied.returncode
        if refused:
            edit(file, new, old)
            commit()
