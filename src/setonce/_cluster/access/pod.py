"""Finds the API server and the namespace from inside a pod, without a kubeconfig."""

import os
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def is_in_pod() -> bool:
    return "KUBERNETES_SERVICE_HOST" in os.environ


def pod_server() -> str | None:
    """Return the API server's URL, if the pod has a service account to log in with."""
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port and (ACCOUNT / "token").is_file()):
        return None
    return f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"


def pod_namespace() -> str | None:
    """Return the pod's namespace. kubectl also uses it when a kubeconfig's context names none."""
    if pod_server() is None:
        return None
    file = ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.read_text().strip() if file.is_file() else None)
