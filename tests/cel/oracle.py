"""Puts probes to a real server, many at a time."""

import contextlib
import itertools
import re
import uuid

from setonce._cluster.throwaway.client import wait_until
from tests.cel.subject import NEW, OLD, SPEC, as_policy, is_optional, mapping, record

GROUP = "cel.setonce.test"
ADMISSION = "admissionregistration.k8s.io/v1"


def batches(items, size):
    return [items[start : start + size] for start in range(0, len(items), size)]


def causes(response):
    assert response.ok or response.status == 422, response.message
    return [] if response.ok else response.body["details"]["causes"]


def rule_for(probe, **more):
    return {"rule": probe, **({"optionalOldSelf": True} if is_optional(probe) else {}), **more}


def definition(kind, spec):
    version = {"name": "v1", "served": True, "storage": True}
    version["schema"] = {"openAPIV3Schema": record({"spec": spec})}
    names = {"kind": kind, "plural": f"{kind.lower()}s"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{names['plural']}.{GROUP}"},
        "spec": {"group": GROUP, "scope": "Cluster", "names": names, "versions": [version]},
    }


class Oracle:
    def __init__(self, client):
        self.client = client
        self.minor = int(client.request("GET", "/version").body["minor"])
        self.kind = f"Probe{uuid.uuid4().hex[:8]}"
        assert client.install_crd(definition(self.kind, SPEC)).ok
        self.stored = client.create(self._object(OLD)).body

    def _object(self, spec):
        metadata = {"name": "subject"}
        return {"apiVersion": f"{GROUP}/v1", "kind": self.kind, "metadata": metadata, "spec": spec}

    def update(self, **fields):
        changed = self.stored | {"spec": NEW | fields}
        return self.client.request("PUT", self.client.path_of(changed), changed, dryRun="All")

    def refusals(self, spec):
        """Why the server would not take a CRD with this `spec`."""
        return causes(self.client.create(definition("Draft", spec), dryRun="All"))

    def install(self, rules, spec=SPEC):
        """Replace the rules, and wait until they are in force."""
        mark = uuid.uuid4().hex
        rules = [{"rule": "!has(self.probe) || self.probe != -1", "message": mark}, *rules]
        crd = definition(self.kind, spec | {"x-kubernetes-validations": rules})
        wait_until(lambda: self._replace(crd), "the CRD to be replaced")
        wait_until(lambda: mark in self.update(probe=-1).message, "the rules to take effect")

    def _replace(self, obj):
        answer = self.client.replace(obj)
        assert answer.ok or answer.status == 409, answer.message
        return answer.ok

    def rule_answers(self, probes):
        """true, false, error or invalid for each; costly if the estimate keeps it from running."""
        return [answer for batch in batches(probes, 250) for answer in self._rule_batch(batch)]

    def _rule_batch(self, probes):
        rules = [rule_for(probe, message=f"#{index}") for index, probe in enumerate(probes)]
        answers = ["true"] * len(probes)
        for cause in self.refusals(SPEC | {"x-kubernetes-validations": rules}):
            if found := re.search(r"validations\[(\d+)\]\.rule", cause["field"]):
                if cause["reason"] != "FieldValueForbidden":
                    answers[int(found[1])] = "invalid"
                elif "estimated rule cost exceeds" in cause["message"]:
                    answers[int(found[1])] = "costly"
        self.install(itertools.compress(rules, [answer == "true" for answer in answers]))
        for cause in causes(self.update()):
            failed, index = re.search(r"(rule: )?#(\d+)$", cause["message"]).groups()
            answers[int(index)] = "error" if failed else "false"
        return answers

    def policy_answers(self, probes):
        self.install([])
        expressions = [as_policy(probe) for probe in probes]
        draft = self.client.create(self._policy(expressions), dryRun="All")
        invalid = {int(re.search(r"\[(\d+)\]", cause["field"])[1]) for cause in causes(draft)}
        gated = {
            index: f"object.spec.probe != {index} || ({expression}\n)"
            for index, expression in enumerate(expressions)
            if index not in invalid
        }
        answers = {}
        for batch in batches(list(gated.items()), 400):
            with self.enforcing([expression for _, expression in batch]):
                answers |= {index: _policy_outcome(self.update(probe=index)) for index, _ in batch}
        return [answers.get(index, "invalid") for index in range(len(probes))]

    @contextlib.contextmanager
    def enforcing(self, expressions):
        policy = self._policy(["object.spec.probe >= 0", *expressions])
        name = policy["metadata"]["name"]
        binding = policy | {"kind": "ValidatingAdmissionPolicyBinding"}
        binding["spec"] = {"policyName": name, "validationActions": ["Deny"]}
        for obj in policy, binding:
            assert (created := self.client.create(obj)).ok, created.message
        wait_until(lambda: name in self.update(probe=-2).message, "the policy to take effect")
        yield
        for obj in binding, policy:
            self.client.delete(obj)
        wait_until(lambda: name not in self.update(probe=-2).message, "the policy to go")

    def _policy(self, expressions):
        rule = {"apiGroups": [GROUP], "apiVersions": ["v1"], "operations": ["UPDATE"]}
        rule["resources"] = [f"{self.kind.lower()}s"]
        return {
            "apiVersion": ADMISSION,
            "kind": "ValidatingAdmissionPolicy",
            "metadata": {"name": f"cel-{uuid.uuid4().hex}"},
            "spec": {
                "matchConstraints": {"resourceRules": [rule]},
                "validations": [{"expression": each, "message": "no"} for each in expressions],
            },
        }

    def estimates(self, cases):
        """The server's estimate for each rule and schema, given a guess at it.

        The server tells only by what factor a rule is over the limit, to six places below 1.5.
        So each rule goes in a map with just enough entries to put the guess there.
        """
        found = []
        for batch in batches(cases, 60):
            counts = [-(-12_000_000 // max(guess, 1)) for _, _, guess in batch]
            maps = {
                f"p{index}": mapping(schema | {"x-kubernetes-validations": [rule]}, counts[index])
                for index, (rule, schema, _) in enumerate(batch)
            }
            costs = [0] * len(batch)
            for cause in self.refusals(record(maps)):
                place = re.search(r"\[p(\d+)\]\.additionalProperties\.x-k", cause["field"])
                factor = re.search(r"rule cost exceeds .*?([\d.]+)x", cause["message"])
                if place and factor:
                    costs[int(place[1])] = round(float(factor[1]) * 10**7 / counts[int(place[1])])
            found += costs
        return found


def _policy_outcome(response):
    if response.ok:
        return "true"
    return "error" if "resulted in error" in response.message else "false"


def as_reported(cost):
    """An estimate at the precision that `Oracle.estimates` can recover."""
    count = -(-12_000_000 // max(cost, 1))
    factor = cost * count / 10**7
    shown = 100 if factor > 100 else float(f"{factor:f}" if factor < 1.5 else f"{factor:.1f}")
    return round(shown * 10**7 / count)
