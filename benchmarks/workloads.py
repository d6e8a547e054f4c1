"""Manifests like those of a GitOps repository: five objects to an application."""

from pathlib import Path

CRDS = Path(__file__).parents[1] / "examples" / "check" / "crds"
OBJECTS_PER_FILE = 100

_HEAD = """\
apiVersion: {api_version}
kind: {kind}
metadata:
  name: {name}
  namespace: default
  labels:
    app.kubernetes.io/name: {name}
    app.kubernetes.io/part-of: shop
    app.kubernetes.io/version: "1.{release}"
"""
_PODS = """\
  selector:
    matchLabels:
      app.kubernetes.io/name: {name}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {name}
    spec:
      containers:
        - name: main
          image: example.com/{name}:1.{release}
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: LOG_LEVEL
              value: info
            - name: REGION
              value: eu-west
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              memory: 256Mi
          readinessProbe:
            httpGet:
              path: /ready
              port: http
"""
_CLAIMS = """\
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 10Gi
"""
_SERVICE = """\
spec:
  selector:
    app.kubernetes.io/name: {name}
  ports:
    - name: http
      port: 8{release}
      targetPort: http
"""
_SETTINGS = """\
data:
  RELEASE: "1.{release}"
  settings.ini: |
    [server]
    name = {name}
    workers = 4
"""
_DATABASE = """\
spec:
  location:
    region: eu-west
    zone: eu-west-a
  storage: 2{release}Gi
"""
_KINDS = [
    ("example.com/v1", "Database", _DATABASE),
    ("apps/v1", "Deployment", f"spec:\n  replicas: 2\n{_PODS}"),
    ("v1", "Service", _SERVICE),
    ("v1", "ConfigMap", _SETTINGS),
    ("apps/v1", "StatefulSet", f"spec:\n  serviceName: {{name}}\n{_PODS}{_CLAIMS}"),
]


def manifest(number, release):
    api_version, kind, body = _KINDS[number % len(_KINDS)]
    name = f"app-{number // len(_KINDS)}"
    return (_HEAD + body).format(api_version=api_version, kind=kind, name=name, release=release)


def write_sides(folder, count, changed_one_in):
    """Folders `old` and `new` of `count` objects each."""
    for side in "old", "new":
        (folder / side).mkdir(parents=True)
        for first in range(0, count, OBJECTS_PER_FILE):
            numbers = range(first, min(first + OBJECTS_PER_FILE, count))
            # Whole applications change, so that every kind has its share.
            changed = [side == "new" and n // len(_KINDS) % changed_one_in == 0 for n in numbers]
            documents = map(manifest, numbers, map(int, changed))
            (folder / side / f"{first:06}.yaml").write_text("---\n".join(documents))
    return folder / "old", folder / "new"
