"""Where the object that the model would store differs from the one that the server stored.

That finds a missing default or feature gate long before it changes a verdict.
"""

from collections.abc import Iterator

from setonce._apiserver.metadata import SERVER_SET
from setonce._apiserver.server import Applier, Server
from setonce._fields.comparison import Difference, Equivalence, differences
from setonce._fields.values import Object
from setonce._kube.objects import LAST_APPLIED
from setonce._kube.versions import kube_version
from tools.explorer.cases import Case

_SAME = Equivalence.SCHEMA_QUANTITIES | Equivalence.EMPTY_IS_ABSENT | Equivalence.ZERO_IS_ABSENT
# Allocated, generated, or set by a controller or an admission plugin, and not immutable.
_NOT_MODELLED = {
    *SERVER_SET,
    *(
        LAST_APPLIED,
        "status",
        "finalizers",
        "taints",
        "secrets",
        "deprecatedTopology",
        "username",
        "groups",
        "extra",
    ),
    *("clusterIP", "clusterIPs", "ipFamilies", "nodePort", "healthCheckNodePort"),
    *(
        "controller-uid",
        "batch.kubernetes.io/controller-uid",
        "job-name",
        "batch.kubernetes.io/job-name",
    ),
    *("deprecated.daemonset.template.generation", "priority", "preemptionPolicy", "divisor"),
}


def drift(case: Case, stored: Object) -> Iterator[Difference]:
    """`old` is the model's value, and `new` the server's."""
    if case.old is None or (case.is_from_an_export and "managedFields" not in case.old["metadata"]):
        return
    server, applier = Server(minor=kube_version(case.kubernetes).modelled), Applier(case.apply)
    answer = server.apply(server.existing(case.old, applier), case.new, applier)
    if answer.verdict == case.verdict == "accepted":
        schema = server.catalog.kind(stored["apiVersion"], stored["kind"]).schema
        for change in differences(answer.obj, stored, schema, _SAME):
            names = change.new if isinstance(change.new, dict) else ()
            if _NOT_MODELLED.isdisjoint([*change.path, *names]):
                yield change
