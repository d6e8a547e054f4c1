"""Small manifests, repositories and charts for the tests of inputs."""

import json
import subprocess
from pathlib import Path


def deployment(app="web", name="web", image="web:1"):
    """The selector's value is on line 8."""
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
spec:
  selector:
    matchLabels:
      app: {app}
  template:
    metadata:
      labels:
        app: {app}
    spec:
      containers:
        - name: main
          image: {image}
"""


def job(name="migrate", image="migrate:1", annotations=None):
    return f"""\
apiVersion: batch/v1
kind: Job
metadata:
  name: {name}
  annotations: {json.dumps(annotations or {})}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: {image}
"""


def frozen_config(value, name="settings"):
    return f"""\
apiVersion: v1
kind: ConfigMap
metadata:
  name: {name}
immutable: true
data:
  key: {value}
"""


CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
"""


def widget_crd(group, rule="self == oldSelf"):
    size = {"type": "string", "x-kubernetes-validations": [{"rule": rule}]}
    spec = {"type": "object", "properties": {"size": size}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def widget(group, size):
    return {
        "apiVersion": f"{group}/v1",
        "kind": "Widget",
        "metadata": {"name": "one"},
        "spec": {"size": size},
    }


def write(files, under="."):
    """Text as it is; anything else as JSON, which is YAML too."""
    for name, content in files.items():
        path = Path(under, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def chart(folder, templates, values="", name="shop", more=""):
    files = {f"templates/{file}": text for file, text in templates.items()}
    files["Chart.yaml"] = f"apiVersion: v2\nname: {name}\nversion: 1.0.0\n{more}"
    write(files | {"values.yaml": values}, folder)


def git(*arguments):
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def commit(files=None):
    write(files or {})
    git("add", "--all")
    git("commit", "--quiet", "--allow-empty", "--message=change")


class Checked:
    def __init__(self, status, output):
        self.status = status
        self.output = output
        report = json.loads(output)
        self.objects = report["objects"]
        self.notes = report["notes"]
        self.units = report["units"]
        self.states = {unit["id"]: unit["state"] for unit in self.units}

    @property
    def verdicts(self):
        """By name, with the overlay or chart in front where there is one."""
        names = (":".join(filter(None, [o.get("source"), o["name"]])) for o in self.objects)
        return dict(zip(names, (o["verdict"] for o in self.objects), strict=True))

    @property
    def findings(self):
        return [finding for result in self.objects for finding in result["findings"]]

    @property
    def places(self):
        return [f"{f['file']}:{f['line']}" for f in self.findings if f["severity"] == "error"]
