"""The authorizer's functions. Only a cluster can evaluate them, so only their types are given."""

from setonce._cel.overloads import Library

LIBRARY = Library()

LIBRARY.declare(
    "Authorizer.path(string) -> PathCheck",
    "Authorizer.group(string) -> GroupCheck",
    "Authorizer.serviceAccount(string, string) -> Authorizer",
    "GroupCheck.resource(string) -> ResourceCheck",
    "ResourceCheck.subresource(string) -> ResourceCheck",
    "ResourceCheck.namespace(string) -> ResourceCheck",
    "ResourceCheck.name(string) -> ResourceCheck",
    "ResourceCheck.fieldSelector(string) -> ResourceCheck",
    "ResourceCheck.labelSelector(string) -> ResourceCheck",
    "ResourceCheck.check(string) -> Decision",
    "PathCheck.check(string) -> Decision",
    "Decision.allowed() -> bool",
    "Decision.reason() -> string",
    "Decision.errored() -> bool",
    "Decision.error() -> string",
)
