import subprocess
import uuid

import pytest

from setonce._cli.helm import helm as helm_command
from tests.inputs.support import Checked


@pytest.fixture
def namespace(client, plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    monkeypatch.setenv("KUBECACHEDIR", str(plane.folder / "kubectl-cache"))
    name = f"deploys-{uuid.uuid4().hex[:8]}"
    assert client.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}).ok
    return name


@pytest.fixture(params=["helm", "helm3"])
def deployer(request, on_path):
    on_path(request.param)
    return request.param


@pytest.fixture
def helm(deployer, namespace):
    def run(*arguments, program=deployer):
        command = [program, *arguments, "--namespace", namespace]
        return subprocess.run(command, capture_output=True, text=True)

    return run


@pytest.fixture
def plugin(deployer, namespace, program, capsys, monkeypatch):
    """What the plugin runs, in this process, for the release and the chart called shop."""

    def run(*arguments):
        capsys.readouterr()
        with monkeypatch.context() as patch:
            patch.setenv("HELM_BIN", str(program(deployer)))
            given = ["shop", "shop", "-n", namespace, "-o", "json", *arguments]
            status = helm_command.main(given, standalone_mode=False)
        return Checked(status, capsys.readouterr().out)

    return run
