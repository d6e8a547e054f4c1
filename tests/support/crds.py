"""Small CRDs and objects, for tests that care about one schema."""

GROUP = "example.com"


def crd_of(*schemas, kind="Widget", group=GROUP, status=False, **spec):
    """One version per root schema: v1, which is stored, then v2 and so on."""
    plural = f"{kind.lower()}s"
    versions = [
        {"name": f"v{number}", "served": True, "storage": number == 1}
        | {"schema": {"openAPIV3Schema": schema}}
        | ({"subresources": {"status": {}}} if status else {})
        for number, schema in enumerate(schemas, 1)
    ]
    names = {"kind": kind, "plural": plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": versions}
        | spec,
    }


def fields(rule=None, **properties):
    schema = {"type": "object", "properties": properties}
    return schema | ({"x-kubernetes-validations": [rule]} if rule else {})


def frozen(schema_type="string", message="is frozen"):
    rule = {"rule": "self == oldSelf", "message": message}
    return {"type": schema_type, "x-kubernetes-validations": [rule]}


def object_of(spec, name="one", kind="Widget", group=GROUP, version="v1", **metadata):
    identity = {"apiVersion": f"{group}/{version}", "kind": kind}
    return identity | {"metadata": {"name": name, **metadata}, "spec": spec}
