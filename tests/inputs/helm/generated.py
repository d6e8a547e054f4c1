"""Pairs of charts, drawn from the things that Helm treats in a way of its own.

Each feature returns the files of the old chart and of the new one. The old chart always installs.
Every object's name starts with the feature's own, so that Helm's errors can be traced to it.
"""

import json
import random

from tests.inputs.support import CLAIM, deployment, frozen_config, job, widget, widget_crd

KINDS = "configmaps,secrets,services,deployments,jobs,persistentvolumeclaims,poddisruptionbudgets"
OWNERSHIP = {
    "meta.helm.sh/release-name": "shop",
    "meta.helm.sh/release-namespace": "{{ .Release.Namespace }}",
}


def plain(name, value="a", kind="ConfigMap", immutable=False, **metadata):
    data = {"stringData" if kind == "Secret" else "data": {"key": value}, "immutable": immutable}
    text = json.dumps(
        {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **metadata}} | data
    )
    return text.replace('\\"', '"').replace("}}}", "} } }").replace('"}}', '"} }')


def only_if(condition, text):
    return f"{{{{ if {condition} }}}}\n{text}\n{{{{ end }}}}\n"


def found(kind, name):
    return f'(lookup "v1" "{kind}" .Release.Namespace "{name}")'


class Draw(random.Random):
    def __init__(self, seed, namespace):
        super().__init__(seed)
        self.namespace = namespace

    def mostly(self, usual, *others):
        """Most features must pass, or every upgrade would fail."""
        return self.choice(others) if self.random() < 0.3 else usual

    def condition(self, name, kind="ConfigMap"):
        has = ".Capabilities.APIVersions.Has"
        test = self.choice(
            [
                "true",
                ".Release.IsInstall",
                ".Release.IsUpgrade",
                "(gt .Release.Revision 1)",
                f'({has} "policy/v1/PodDisruptionBudget")',
                f'({has} "policy/v1beta1")',
                f'({has} "apps/v1/Scale")',
                f'({has} "authorization.k8s.io/v1")',
                '(semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version)',
            ]
        )
        return self.choice([test, test, f"not {test}", f"not {found(kind, name)}"])

    def workload(self, name):
        new = deployment(self.mostly("web", "other"), name, self.choice(["web:1", "web:2"]))
        return {"": deployment("web", name)}, {"": new}

    def conditional(self, name):
        sides = (
            only_if(self.condition(name), plain(name, self.mostly("a", "b"), immutable=True))
            for _ in "on"
        )
        return tuple({"": side} for side in sides)

    def claim(self, name):
        keep = "  annotations: {helm.sh/resource-policy: keep}\n"
        old = CLAIM.replace("name: data\n", f"name: {name}\n{self.choice(['', keep])}")
        renamed = old.replace(name, f"{name}-2")
        guarded = only_if(self.condition(name, "PersistentVolumeClaim"), old)
        return {"": old}, {"": self.choice(["", renamed, guarded, guarded])}

    def password(self, name):
        stored = f'dig "data" "key" (randAlphaNum 12 | b64enc) {found("Secret", name)}'
        kept = f"{{{{ {stored} | b64dec }}}}"
        fresh = "{{ randAlphaNum 12 }}"
        values = self.choice([kept, fresh, "fixed"]), self.mostly(kept, fresh, "fixed")
        return tuple({"": plain(name, value, "Secret", immutable=True)} for value in values)

    def looked_up_default(self, name):
        """The server's defaults and Helm's marks show in what lookup finds."""
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": f"{name}-web"}}
        service["spec"] = {"ports": [{"port": 80}]}
        path, value = self.choice(
            [
                ('"spec" "type"', "ClusterIP"),
                ('"metadata" "labels" "app.kubernetes.io/managed-by"', "Helm"),
                ('"metadata" "annotations" "meta.helm.sh/release-name"', "shop"),
            ]
        )
        read = f'{{{{ dig {path} "none" {found("Service", f"{name}-web")} }}}}'
        old = frozen_config(self.mostly(value, "none"), name)
        return {"": old, "-web": service}, {"": frozen_config(read, name), "-web": service}

    def revision(self, name):
        named, inside = (
            job(f"{name}-{{{{ .Release.Revision }}}}"),
            job(name, "run:{{ .Release.Revision }}"),
        )
        text = self.mostly(named, inside)
        return {"": text}, {"": text}

    def hook(self, name):
        def drawn():
            if self.random() < 0.35:
                return plain(name)
            events = self.choice(["pre-install", "pre-upgrade", "post-install,post-upgrade"])
            annotations = {"helm.sh/hook": events, **self.choice([{}, OWNERSHIP])}
            if policy := self.choice(["", "hook-succeeded", "hook-failed", "before-hook-creation"]):
                annotations["helm.sh/hook-delete-policy"] = policy
            labels = self.choice([{}, {"app.kubernetes.io/managed-by": "Helm"}])
            return plain(name, annotations=annotations, labels=labels)

        return {"": drawn()}, {"": drawn()}

    def custom(self, name):
        group = f"{name}.{self.namespace}.example.com"
        crd = widget_crd(group)
        if self.random() < 0.3:
            marks = OWNERSHIP | {"meta.helm.sh/release-namespace": self.namespace}
            crd["metadata"] |= {
                "annotations": marks,
                "labels": {"app.kubernetes.io/managed-by": "Helm"},
            }
        was, now = self.choice(["", "crds/", "crds/", "-crd"]), self.choice(["crds/", "-crd"])
        sides = {was: crd} if was else {}, {now: crd}
        sizes = "s" if was == "crds/" else None, self.mostly("s", "m")
        # Helm would delete a CRD that leaves the templates, with the object that it has just made.
        for side, size in zip(
            sides, sizes if (was, now) != ("-crd", "crds/") else (), strict=False
        ):
            text = json.dumps(widget(group, size) | {"metadata": {"name": name}}, indent=1)
            guarded = only_if(f'.Capabilities.APIVersions.Has "{group}/v1/Widget"', text)
            side[""] = self.choice([text, guarded, guarded, ""]) if size else ""
        return sides

    def new_field(self, name):
        group = f"{name}.{self.namespace}.example.com"
        old, new = widget_crd(group), widget_crd(group)
        schema = new["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
        schema["properties"]["spec"]["properties"]["colour"] = {"type": "string"}
        one = widget(group, "s") | {"metadata": {"name": name}}
        coloured = one | {"spec": {"size": "s", "colour": "red"}}
        return {"crds/": old, "": one}, {"crds/": new, "": self.choice([one, coloured])}

    def budget(self, name):
        has = self.choice(["policy/v1/PodDisruptionBudget", "policy/v1"])
        version = f'{{{{ .Capabilities.APIVersions.Has "{has}" | ternary "v1" "v1beta1" }}}}'
        text = (
            f"kind: PodDisruptionBudget\nmetadata: {{name: {name}}}\nspec: {{maxUnavailable: 1}}\n"
        )
        versions = version, self.mostly(version, "v1beta1")
        return tuple({"": f"apiVersion: policy/{each}\n{text}"} for each in versions)

    def guard(self, name):
        condition = self.mostly(f"not {found('Secret', name)}", ".Release.IsUpgrade")
        failing = only_if(condition, f'{{{{ fail "{name} stops it" }}}}')
        return {"": plain(name, kind="Secret")}, {"": plain(name, kind="Secret"), "-guard": failing}

    def twice(self, name):
        return {"": self.mostly(plain(name), "")}, {"": plain(name), "-again": plain(name)}

    def odd_metadata(self, name):
        odd = self.mostly(
            plain(name, labels={"a": None}),
            plain(name, labels={"a": 1}),
            plain(name, generateName="x-"),
            plain("", generateName=f"{name}-"),
            plain("", generateName=f"{name}-", annotations={"helm.sh/hook": "pre-upgrade"}),
        )
        return {"": self.choice(["", plain(name)])}, {"": odd}

    def own_namespace(self, name):
        text = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: {{ .Release.Namespace }}\n"
        return {}, {"": self.mostly("", text)}


FEATURES = [
    *[Draw.conditional, Draw.hook, Draw.custom] * 2,
    Draw.workload,
    Draw.claim,
    Draw.password,
    Draw.looked_up_default,
    Draw.revision,
    Draw.new_field,
    Draw.budget,
    Draw.guard,
    Draw.twice,
    Draw.odd_metadata,
    Draw.own_namespace,
]


def charts(seed, namespace):
    """Return the files of the old chart and of the new one."""
    draw = Draw(seed, namespace)
    base = {
        "Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
        "templates/base.yaml": plain("base"),
    }
    sides = dict(base), dict(base)
    for number, feature in enumerate(draw.sample(FEATURES, 3)):
        name = f"f{number}{feature.__name__.replace('_', '')}"
        for side, files in zip(sides, feature(draw, name), strict=True):
            for suffix, content in files.items():
                side[
                    f"crds/{name}.yaml" if suffix == "crds/" else f"templates/{name}{suffix}.yaml"
                ] = content
    return sides
