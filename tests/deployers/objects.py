"""Small objects, and one check of them."""

import setonce
from setonce._fields.paths import parse_path, with_value
from tests.support.crds import crd_of, fields, frozen, object_of

FLUX = "kustomize.toolkit.fluxcd.io/"
FORCED = {f"{FLUX}force": "enabled"}
SYNC = "argocd.argoproj.io/sync-options"
SPEC = fields(
    a=frozen(),
    c=frozen(),
    b={"type": "string", "maxLength": 5},
    n={"type": "integer"},
)
CRD = crd_of(fields(spec=SPEC))


def widget(annotations=None, labels=None, **spec):
    metadata = {"annotations": annotations, "labels": labels}
    return object_of(spec, **{key: value for key, value in metadata.items() if value})


def built_in(api_version, kind, name="one", annotations=None, **rest):
    metadata = {"name": name} | ({"annotations": annotations} if annotations else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


def edited(obj, field, value):
    return with_value(obj, parse_path(field), value)


def pod_template(labels, **spec):
    containers = [{"name": "main", "image": "app:1"}]
    return {"metadata": {"labels": labels}, "spec": {"containers": containers, **spec}}


def workload(kind, labels=None, name="one", annotations=None, **spec):
    labels = labels or {"app": name}
    spec = {"selector": {"matchLabels": labels}, "template": pod_template(labels), **spec}
    return built_in("apps/v1", kind, name, annotations, spec=spec)


def claim_spec(size="1Gi"):
    return {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}


def claim(storage_class="slow", annotations=None, name="one"):
    spec = claim_spec() | {"storageClassName": storage_class}
    return built_in("v1", "PersistentVolumeClaim", name, annotations, spec=spec)


def volume(policy, name="disk"):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": claim_spec()["accessModes"]}
    spec |= {"hostPath": {"path": "/tmp/data"}, "storageClassName": "slow"}
    spec |= {"persistentVolumeReclaimPolicy": policy} if policy else {}
    return built_in("v1", "PersistentVolume", name, spec=spec)


def storage_class(name="slow", **rest):
    return built_in("storage.k8s.io/v1", "StorageClass", name, provisioner="a.io/b", **rest)


def stateful_set(chart="db-1", when_deleted="Delete", name="one", **rest):
    template = {"metadata": {"name": "data", "labels": {"chart": chart}}, "spec": claim_spec()}
    spec = {
        "serviceName": name,
        "replicas": 2,
        "podManagementPolicy": "Parallel",
        "persistentVolumeClaimRetentionPolicy": {"whenDeleted": when_deleted},
        "volumeClaimTemplates": [template],
    }
    return workload("StatefulSet", name=name, **spec | rest)


def job(image="app:1", annotations=None, **spec):
    template = pod_template({"app": "one"}, restartPolicy="Never")
    obj = built_in("batch/v1", "Job", "one", annotations, spec={"template": template, **spec})
    return edited(obj, "spec.template.spec.containers[0].image", image)


def sealed(value, annotations=None, name="one"):
    return built_in("v1", "ConfigMap", name, annotations, immutable=True, data={"key": value})


def converting(crd, bundle=None):
    target = {"url": "https://127.0.0.1:1/convert"} | ({"caBundle": bundle} if bundle else {})
    webhook = {"conversionReviewVersions": ["v1"], "clientConfig": target}
    return edited(crd, "spec.conversion", {"strategy": "Webhook", "webhook": webhook})


def admission_policy(expression, *, operations=("UPDATE",), group="example.com", **validation):
    rule = {"apiGroups": [group], "apiVersions": ["*"], "operations": list(operations)}
    spec = {
        "matchConstraints": {"resourceRules": [rule | {"resources": ["widgets"]}]},
        "validations": [{"expression": expression, **validation}],
    }
    version = "admissionregistration.k8s.io/v1"
    bound = {"policyName": group, "validationActions": ["Deny"]}
    return [
        built_in(version, "ValidatingAdmissionPolicy", group, spec=spec),
        built_in(version, "ValidatingAdmissionPolicyBinding", group, spec=bound),
    ]


BYSTANDER = built_in("v1", "ConfigMap", "bystander")


def judged(old, new, *, beside=(), crds=CRD, **options):
    """The result for one object, which either side may lack. `ok` is checked on the way."""
    report = setonce.check(
        [*beside, BYSTANDER, *filter(None, [old])],
        [*beside, BYSTANDER, *filter(None, [new])],
        crds=crds,
        **options,
    )
    result = report.objects[-1]
    assert report.ok == (result.outcome != "fails" and not result.data_loss)
    return result


def fate(old, new, **options):
    result = judged(old, new, **options)
    return f"{result.verdict} {result.outcome}" + " with data loss" * result.data_loss


def codes(result):
    return [finding.code for finding in result.findings]


def commands(result):
    return [command for step in result.remedy.steps for command in step.commands]
