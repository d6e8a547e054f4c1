"""Random policies, bindings and requests, small enough that every feature often decides."""

import random

GROUP = "admission.example.com"
NAMESPACES = ["admission-prod", "admission-dev"]
TESTS = [
    "true",
    "false",
    "object.spec.zone == oldObject.spec.zone",
    "object.?spec.?zone == oldObject.?spec.?zone",
    "oldObject == null || object == null || object.spec == oldObject.spec",
    "object.spec.size <= 2",
    "object.?spec.?replicas.orValue(0) <= 2",
    "has(object.spec.replicas)",
    "object.spec.tier == 'basic'",
    "has(object.spec.note)",
    "oldObject.?spec.?tags.orValue([]).all(t, t in object.?spec.?tags.orValue([]))",
    "object.?status.?phase.orValue('') != 'Ready'",
    "object.apiVersion.endsWith('/v1')",
    "object.kind != 'Scale'",
    "object.metadata.?labels.?env.orValue('') != 'prod'",
    "has(object.metadata.namespace)",
    "has(object.metadata.uid) && has(object.metadata.creationTimestamp)",
    "has(object.metadata.resourceVersion)",
    "object.metadata.generation == 1",
    "object.metadata.generation == oldObject.metadata.generation",
    "request.operation == 'UPDATE'",
    "request.kind.version == request.requestKind.version",
    "request.resource.version == 'v1' && request.resource.resource == 'pools'",
    "request.requestResource.version == 'v2' || request.kind.group == 'autoscaling'",
    "has(request.subResource)",
    "request.subResource == 'status'",
    "request.namespace == 'admission-prod'",
    "request.name.startsWith('case')",
    "!request.dryRun",
    "namespaceObject == null",
    "namespaceObject.metadata.name == 'admission-dev'",
    "namespaceObject.metadata.labels['env'] == 'prod'",
    "has(namespaceObject.metadata.annotations)",
    "namespaceObject.status.phase == 'Active' && size(namespaceObject.spec.finalizers) == 1",
    "object != null || request.userInfo.username == 'admin'",
    "object == null || authorizer.requestResource.check('resize').allowed()",
]
WITH_PARAMS = [
    "params == null",
    "object.?spec.?size.orValue(0) <= params.spec.most",
    "params.metadata.name != object.?spec.?limit.orValue('') || params.spec.most > 1",
    "params.kind == 'Limit'",
]
MESSAGES = ["'zone ' + object.spec.zone", "' padded '", "''", "'two\\nlines'", "request.operation"]
ANNOTATIONS = ["'seen'", "null", "string(object.spec.size)", "variables.a ? 'yes' : ''"]


class Generator:
    def __init__(self, seed):
        self._random = random.Random(seed)
        self.one = self._random.choice

    def case(self):
        policy = self._policy()
        return {"policy": policy, "binding": self._binding(policy), **self._request()}

    def _some(self, make, counts):
        return [make() for _ in range(self.one(counts))]

    def _maybe(self, chance, **fields):
        """Each of the fields, with that chance."""
        return {name: value for name, value in fields.items() if self._random.random() < chance}

    def _policy(self):
        param_kind = {"apiVersion": f"{GROUP}/v1", "kind": self.one(["Limit", "ClusterLimit"])}
        policy = self._maybe(0.35, paramKind=param_kind)
        tests = TESTS + WITH_PARAMS * 8 * bool(policy)
        conditions = self._some(lambda: self.one(tests), [0, 0, 0, 0, 1, 2])
        composed = tests + ["variables.a", "variables.b"] * 3
        annotation = {"key": "k", "valueExpression": self.one(ANNOTATIONS)}
        return policy | {
            "matchConstraints": self._match() | {"resourceRules": self._some(self._rule, [1, 2])},
            "matchConditions": [
                {"name": f"c{index}", "expression": test} for index, test in enumerate(conditions)
            ],
            "variables": [
                {"name": "a", "expression": self.one(tests)},
                {"name": "b", "expression": f"variables.a || ({self.one(tests)})"},
            ],
            "validations": self._some(lambda: self._validation(composed), [1, 2, 3, 4]),
            **self._maybe(0.2, failurePolicy="Ignore", auditAnnotations=[annotation]),
        }

    def _validation(self, tests):
        return {"expression": self.one(tests)} | self._maybe(
            0.4,
            message=f"says {self._random.randrange(100)}",
            messageExpression=self.one(MESSAGES),
            reason=self.one(["Invalid", "Forbidden", "RequestEntityTooLarge"]),
        )

    def _binding(self, policy):
        actions = self.one([["Deny"]] * 6 + [["Warn"]] * 4 + [["Deny", "Audit"], ["Audit"]])
        rule = self._rule() if self._random.random() < 0.2 else self._any_request()
        chosen_by = self.one(
            [{"name": self.one(["usual", "tight"])}, {"selector": self.one([{}, self._selector()])}]
        )
        reference = chosen_by | {"parameterNotFoundAction": self.one(["Allow", "Deny"])}
        reference |= self._maybe(0.2, namespace=self.one(NAMESPACES))
        return {
            "validationActions": actions,
            "matchResources": self._match() | {"resourceRules": [rule]},
            **self._maybe(0.9 if "paramKind" in policy else 0.05, paramRef=reference),
        }

    def _match(self):
        return self._maybe(
            0.07,
            matchPolicy="Exact",
            objectSelector=self._selector(),
            namespaceSelector=self._selector(),
            excludeResourceRules=[self._rule() | {"apiVersions": [self.one(["v1", "v2"])]}],
        )

    def _any_request(self):
        return {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*/*"]}

    def _rule(self):
        return self._any_request() | self._maybe(
            0.22,
            apiGroups=self.one([[GROUP], [GROUP, ""], ["apps"]]),
            apiVersions=self.one([["v1"], ["v2"], ["v1alpha1"], ["v9"]]),
            operations=self.one([["UPDATE"], ["CREATE", "UPDATE"], ["DELETE"]]),
            resources=self.one([["*"], ["pools"], ["pools/*"], ["*/status"], ["pools/scale"]]),
            scope=self.one(["*", "Namespaced", "Namespaced", "Cluster"]),
        )

    def _selector(self):
        key = self.one(["env", "env", "kubernetes.io/metadata.name"])
        values = {"values": [self.one(["prod", "dev", *NAMESPACES])]}
        requirements = [{"operator": "Exists"}, {"operator": "DoesNotExist"}]
        requirements += [{"operator": "In", **values}, {"operator": "NotIn", **values}]
        by_expression = {"matchExpressions": [{"key": key, **self.one(requirements)}]}
        return self.one([by_expression, by_expression, {"matchLabels": {"env": "prod"}}])

    def _request(self):
        head = {"apiVersion": f"{GROUP}/{self.one(['v1', 'v2'])}", "kind": "Pool"}
        place = {"namespace": self.one(NAMESPACES)}
        action = self.one(["update"] * 5 + ["create", "delete", "status", "scale"])
        if action not in ("status", "scale") and self._random.random() < 0.15:
            head, place = {"apiVersion": f"{GROUP}/v1", "kind": "Region"}, {}
        old, new = (head | self._contents(place) for _ in range(2))
        if action == "status":
            new = old | {"status": {"phase": self.one(["Ready", "Pending"])}}
        if action == "scale":
            old["spec"]["size"] = 1
            new = old | {"spec": old["spec"] | {"size": self.one([0, 2, 3])}}
        return {
            "old": None if action == "create" else old,
            "new": None if action == "delete" else new,
            "subresource": action if action in ("status", "scale") else "",
        }

    def _contents(self, place):
        spec = self._maybe(
            0.7,
            size=self.one([1, 2, 3]),
            zone=self.one("ab"),
            limit=self.one(["tight", "usual"]),
            tags=self._random.sample("xy", self.one([1, 2])),
            note=None,
        )
        labels = self._maybe(0.5, labels={"env": self.one(["prod", "dev"])})
        return {"metadata": place | labels, "spec": spec}
