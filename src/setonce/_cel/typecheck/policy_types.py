"""The variables of an admission policy that have a declared type."""

from setonce._cel.types import BOOL, DYN, INT, STRING, TIMESTAMP, Type, list_of, map_of


def _object(strings: str, **others: Type) -> Type:
    return Type("object", (), (dict.fromkeys(strings.split(), STRING) | others).get)


_KIND = _object("group version kind")
_RESOURCE = _object("group version resource")
_STRINGS = list_of(STRING)

POLICY_TYPES = {
    "authorizer": Type("Authorizer"),
    "authorizer.requestResource": Type("ResourceCheck"),
    "request": _object(
        "name namespace operation subResource requestSubResource",
        kind=_KIND,
        requestKind=_KIND,
        resource=_RESOURCE,
        requestResource=_RESOURCE,
        userInfo=_object("username uid", groups=_STRINGS, extra=map_of(STRING, _STRINGS)),
        dryRun=BOOL,
        options=DYN,
    ),
    "namespaceObject": _object(
        "",
        metadata=_object(
            "name generateName namespace UID resourceVersion",
            labels=map_of(STRING, STRING),
            annotations=map_of(STRING, STRING),
            creationTimestamp=TIMESTAMP,
            deletionTimestamp=TIMESTAMP,
            deletionGracePeriodSeconds=INT,
            generation=INT,
            finalizers=_STRINGS,
        ),
        spec=_object("", finalizers=_STRINGS),
        status=_object(
            "phase",
            conditions=list_of(_object("status type message reason", lastTransitionTime=TIMESTAMP)),
        ),
    ),
}
