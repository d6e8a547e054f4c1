"""Values on both sides of the limits that the API server sets."""

from setonce._fields.values import Json, Object

TEXTS = (
    *("", " ", "a", "Upper", "under_score", "dot.ted", "a.b.example.com", "two words", " padded"),
    *("-lead", "trail-", "a--b", "9lives", "123", "a+b", "a=b", "a:b", "%", "*", "é", "a\nb"),
    *("a" * 15, "a" * 16, "a" * 53, "a" * 63, "a" * 64, "a." * 126 + "a", "a." * 127 + "a"),
    *(".", "..", "..a", "/", "/abs", "/a//b", "/a/./b", "../up", "a/../b", "a/b", "a/b/c", "dot."),
    *("example.com/extra", "kubernetes.io/extra", "*.example.com", "a.*.com", "$(VAR)"),
    *("192.0.2.7", "192.0.2.007", "192.0.2.0/24", "192.0.2.5/24", "192.0.2.0/33", "0.0.0.0"),
    *("2001:db8::7", "2001:DB8::/64", "::ffff:192.0.2.7", "0%", "50%", "100%", "101%", "None"),
    *("v1", "apps/v1", "cpu", "memory", "storage", "pods", "hugepages-2Mi", "requests.cpu"),
)
NUMBERS = (-1, 0, 1, 2, 30, 31, 100, 101, 255, 256, 511, 512, 599, 600, 1801, 3601, 65535, 65536)
NUMBERS += (86401, 100_001, 2**31 - 1, 2**31, 2**32 + 1)
QUANTITIES = (-1, 0, 1, 2, "-1m", "1m", "500m", "1500m", "1k", "1e3", "1Ki", "3Mi", "4Mi", "900Gi")

_SELECTING = ("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Equal")
_EXPRESSIONS = (
    *("true", "1", "'text'", "null", "object.spec", "object.a == 1", "nothing", "1 +", "params.a"),
    *("variables.a", "request.name", "request.no == ''", "namespaceObject.metadata.name == ''"),
    *("authorizer.path('/').check('get').allowed()", "[2, 1].sort() == []", "true &&\ntrue"),
)
# By field name: what random text would seldom hit.
BY_FIELD: dict[str, tuple[Json, ...]] = {
    "apiVersion": ("v1", "apps/v1", "a/b/c", "/v1", "apps/"),
    "expression": _EXPRESSIONS,
    "messageExpression": _EXPRESSIONS,
    "valueExpression": _EXPRESSIONS,
    "fieldPath": (
        *("metadata.name", "metadata.labels", "metadata.labels['a']", "metadata.labels['A B']"),
        *("metadata.annotations['Example.com/a']", "spec.host", "status.podIPs", "status.phase"),
    ),
    "iqn": ("iqn.2001-04.com.example:a", "iqn.2001-04.com.example", "eui.0123456789abcdef"),
    "kind": ("Role", "ClusterRole", "User", "Group", "ServiceAccount", "ReplicationController"),
    "name": ("net.core.somaxconn", "kernel/shmmax", "kernel.msgx", "linux", "windows"),
    "operator": _SELECTING,
    "resource": ("limits.cpu", "requests.memory", "limits.hugepages-2Mi", "limits.storage"),
    "resources": ("*", "*/*", "pods/*", "*/status", "pods/status"),
    "restartPolicy": ("Always", "Never", "OnFailure", "NotRequired", "RestartContainer"),
    "runAsUserName": ("user", "domain\\user", "a\\b\\c", "\\user", ". .", "a@b"),
    "schedule": (
        *("@daily", "@every 1h30m", "@every 1d", "@reboot", "0 0 ? * MON-fri", "0 0 * * 7"),
        *("5/15 * * jan,3 *", "*/0 * * * *", "5-1 * * * *", "*-5 1,,2 * * *", "0 0 0 * *"),
        *("0 0 L * *", "* * * * * *", "TZ=UTC 0 0 * * *", "1-2-3 * * * *", "+5  24 * * *"),
    ),
    "succeededIndexes": ("0", "0-1", "1,0", "1-1", "0,2-999", "0,"),
    "timeZone": ("UTC", "Etc/GMT+5", "EST", "Europe/Paris", "europe/paris", "Local", "CEST"),
    "type": (
        *("Container", "Pod", "PersistentVolumeClaim", "Pods", "Object", "External", "Percent"),
        *("Resource", "ContainerResource", "Value", "AverageValue", "Utilization"),
        *(f"kubernetes.io/{name}" for name in ("tls", "basic-auth", "ssh-auth", "dockercfg")),
        *("kubernetes.io/dockerconfigjson", "kubernetes.io/service-account-token"),
    ),
    "url": tuple(
        f"{scheme}://{rest}"
        for scheme in ("https", "http")
        for rest in ("hook.invalid", "u@hook.invalid", "hook.invalid:x", "hook.invalid/a?b", "/a")
    ),
}
ANNOTATIONS: Object = {
    "controller.kubernetes.io/pod-deletion-cost": ("1", "-1", "+1", "01", "2147483648", ""),
    "seccomp.security.alpha.kubernetes.io/pod": ("docker/default", "localhost/../a", "other"),
    "container.apparmor.security.beta.kubernetes.io/app": ("unconfined", "localhost/a", "", "a"),
    "kubernetes.io/ingress.class": ("other",),
    "service.beta.kubernetes.io/load-balancer-source-ranges": (" 192.0.2.0/24, ::/0", "a", ""),
}

_RULES = ("self == oldSelf", "has(self.a)", "self > 5", "size(self) > 1", "1", "true")
_TEXT = {"type": "string"}
# By keyword of a CRD's schema.
KEYWORDS: dict[str, tuple[Json, ...]] = {
    "type": ("object", "array", "string", "integer", "", None),
    "default": ("a", 1, {}, {"a": "b"}, {"unheard": 1}, [], [{}], ["a", "a"]),
    "properties": ({}, {"a": _TEXT}, {"metadata": _TEXT}, {"kind": {"type": "integer"}}),
    "items": (_TEXT, {"type": "object", "properties": {"a": _TEXT}}, {}, [_TEXT], None),
    "additionalProperties": (True, False, _TEXT, _TEXT | {"default": 1}),
    "required": (["a"], ["unheard"]),
    "enum": (["a"], [1]),
    "pattern": ("^b", "(?=a)"),
    "minimum": (5,),
    "maxProperties": (0,),
    "description": ("text",),
    "nullable": (True, False),
    "uniqueItems": (True, False),
    "$ref": ("#/a",),
    "readOnly": (True,),
    "definitions": ({}, {"a": _TEXT}),
    "not": ({}, _TEXT, {"required": ["a"]}),
    **dict.fromkeys(
        ["anyOf", "oneOf", "allOf"],
        (
            [{"type": "integer"}, _TEXT],
            [{"anyOf": [{"type": "integer"}, _TEXT]}],
            [{"required": ["a"]}],
            [{"properties": {"a": {"minLength": 1}}}],
            [{"properties": {"spec": {"description": "text"}}}],
        ),
    ),
    "x-kubernetes-int-or-string": (True, False),
    "x-kubernetes-embedded-resource": (True, False),
    "x-kubernetes-preserve-unknown-fields": (True, False),
    "x-kubernetes-map-type": ("atomic", "granular", "other"),
    "x-kubernetes-list-type": ("atomic", "set", "map"),
    "x-kubernetes-list-map-keys": (["a"], ["a", "a"], ["unheard"]),
    "x-kubernetes-validations": (
        *([{"rule": rule}] for rule in _RULES),
        *([{"rule": "true", "fieldPath": path}] for path in (".a", "['a']", "a", ".a.b", ".spec")),
        *([{"rule": "true", "messageExpression": text}] for text in ("'a'", "1", " ")),
        *([{"rule": "true", "message": text}] for text in (" ", "a\nb", "a\n")),
        *([{"rule": "true", "reason": reason}] for reason in ("FieldValueInvalid", "Other")),
        [{"rule": "true", "optionalOldSelf": True}],
    ),
}
