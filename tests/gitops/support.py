"""Small Flux and Argo CD repositories."""

from setonce._yaml.writing import to_yaml

ORIGIN = "https://git.example.com/platform/fleet.git"
FLUX = "kustomize.toolkit.fluxcd.io"
FINALIZER = "resources-finalizer.argocd.argoproj.io"


def obj(api_version, kind, name, namespace=None, metadata=None, **fields):
    names = {"name": name} | ({"namespace": namespace} if namespace else {}) | (metadata or {})
    return "---\n" + to_yaml({"apiVersion": api_version, "kind": kind, "metadata": names, **fields})


def claim(name="data", storage_class="standard", namespace="shop", **annotations):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": "1Gi"}},
    }
    metadata = {"annotations": annotations} if annotations else None
    return obj("v1", "PersistentVolumeClaim", name, namespace, metadata, spec=spec)


def deployment(app="web", name="web", namespace="shop", **spec):
    pod = {"containers": [{"name": "main", "image": "web:1"}]}
    template = {"metadata": {"labels": {"app": app}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": app}}, "template": template} | spec
    return obj("apps/v1", "Deployment", name, namespace, spec=spec)


def settings(name, namespace="flux-system", kind="ConfigMap", **data):
    field = "stringData" if kind == "Secret" else "data"
    return obj("v1", kind, name, namespace, **{field: data})


def source(kind, name, url, **spec):
    spec = {"interval": "1m", "url": url, **spec}
    return obj("source.toolkit.fluxcd.io/v1", kind, name, "flux-system", spec=spec)


def kustomization(name, path=None, metadata=None, **spec):
    reference = {"kind": "GitRepository", "name": "flux-system"}
    spec = {"interval": "1m", "path": path or name, "prune": True, "sourceRef": reference} | spec
    return obj(f"{FLUX}/v1", "Kustomization", name, "flux-system", metadata, spec=spec)


def bootstrap(cluster="prod", version=None):
    """`version` is that of kustomize-controller and helm-controller."""
    sync = source("GitRepository", "flux-system", ORIGIN, ref={"branch": "main"})
    sync += kustomization("flux-system", f"./clusters/{cluster}")
    files = {f"clusters/{cluster}/flux-system/gotk-sync.yaml": sync}
    if version:
        files[f"clusters/{cluster}/flux-system/gotk-components.yaml"] = "".join(
            deployment(name, name, "flux-system").replace("web:1", f"fluxcd/{name}:v{version}")
            for name in ("kustomize-controller", "helm-controller")
        )
    return files


def flux(files, *units, version=None):
    """A cluster whose entry point declares the units, or one called apps."""
    declared = "".join(units) or kustomization("apps")
    return bootstrap(version=version) | {"clusters/prod/units.yaml": declared} | files


def release(name="db", version="1.0.0", chart="db", kind="HelmRepository", **spec):
    repository = "flux-system" if kind == "GitRepository" else "charts"
    reference = {"kind": kind, "name": repository, "namespace": "flux-system"}
    if "chartRef" not in spec:
        spec["chart"] = {"spec": {"chart": chart, "version": version, "sourceRef": reference}}
    return obj("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, "shop", spec=spec)


def application(name, path=None, finalizer=False, prune=True, options=(), source=None, **spec):
    own = {"repoURL": ORIGIN, "targetRevision": "HEAD", "path": path or name} | (source or {})
    defaults = {
        "project": "default",
        **({} if "sources" in spec else {"source": own}),
        "destination": {"server": "https://kubernetes.default.svc", "namespace": "shop"},
        "syncPolicy": {"automated": {"prune": prune}, "syncOptions": list(options)},
    }
    metadata = {"finalizers": [FINALIZER]} if finalizer else None
    return obj(
        "argoproj.io/v1alpha1", "Application", name, "argocd", metadata, spec=defaults | spec
    )


def argo(files, *applications):
    """An app of apps."""
    root = {"bootstrap/root.yaml": application("root", "applications")}
    return root | {"applications/all.yaml": "".join(applications)} | files


def chart(templates, values="", folder="charts/db", version="1.0.0", more=""):
    files = {f"templates/{name}": text for name, text in templates.items()} | {
        "values.yaml": values
    }
    files["Chart.yaml"] = (
        f"apiVersion: v2\nname: {folder.split('/')[-1]}\nversion: {version}\n{more}"
    )
    return {f"{folder}/{name}": text for name, text in files.items()}


CLAIM_TEMPLATE = claim().replace("standard", "{{ .Values.class }}")


def fate(report, name="data", cluster=None):
    """Return what becomes of the object of that name, or None if it is not listed."""
    found = [o for o in report.objects if o["name"] == name and cluster in (None, o["cluster"])]
    fates = [f"{o['verdict']} {o['outcome']}{' LOST' * o['data_loss']}" for o in found]
    return " and ".join(fates) or None


def codes(report):
    return sorted({finding["code"] for finding in report.findings})
