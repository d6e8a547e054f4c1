"""The functions of each Kubernetes version. A library is imported when it is first needed."""

import functools
import importlib

import msgspec

from setonce._cel.overloads import Overload

OPTIONALS_SINCE = 28

# Each row has a library, the minor version that added the functions, and their names.
_LIBRARIES = (
    ("operators", 0, "== != < <= > >= + - * / % ! in ?: [] [?] size"),
    ("conversions", 0, "bool bytes double duration dyn int string timestamp type uint"),
    ("strings", 0, "charAt contains endsWith indexOf join lastIndexOf lowerAscii replace"),
    ("strings", 0, "split startsWith substring trim upperAscii"),
    ("regex", 0, "find findAll matches"),
    ("times", 0, "getDate getDayOfMonth getDayOfWeek getDayOfYear getFullYear getHours"),
    ("times", 0, "getMilliseconds getMinutes getMonth getSeconds"),
    ("lists", 0, "indexOf isSorted lastIndexOf max min sum"),
    ("url", 0, "getEscapedPath getHost getHostname getPort getQuery getScheme isURL url"),
    ("authorizer", 27, "allowed check error errored group name namespace path reason"),
    ("authorizer", 27, "resource serviceAccount subresource"),
    ("optionals", OPTIONALS_SINCE, "hasValue or orValue value"),
    ("optionals", OPTIONALS_SINCE, "optional.none optional.of optional.ofNonZeroValue"),
    ("quantity", 28, "add asApproximateFloat asInteger compareTo isGreaterThan isInteger"),
    ("quantity", 28, "isLessThan isQuantity quantity sign sub"),
    ("interpolation", 29, "format strings.quote"),
    ("sets", 29, "sets.contains sets.equivalent sets.intersects"),
    ("network", 30, "cidr containsCIDR containsIP family ip ip.isCanonical isCIDR isIP"),
    ("network", 30, "isGlobalUnicast isLinkLocalMulticast isLinkLocalUnicast isLoopback"),
    ("network", 30, "isUnspecified masked prefixLength"),
    ("authorizer", 31, "fieldSelector labelSelector"),
    ("named_formats", 31, "validate format.named format.byte format.date format.datetime"),
    ("named_formats", 31, "format.dns1035Label format.dns1035LabelPrefix format.dns1123Label"),
    ("named_formats", 31, "format.dns1123LabelPrefix format.dns1123Subdomain format.uri"),
    ("named_formats", 31, "format.dns1123SubdomainPrefix format.labelValue format.uuid"),
    ("named_formats", 31, "format.qualifiedName"),
    ("optionals", 33, "first last optional.unwrap unwrapOpt"),
    ("semver", 33, "compareTo isGreaterThan isLessThan isSemver major minor patch semver"),
    ("list_extensions", 34, "distinct flatten lists.range reverse slice sort"),
)
# These came with an upgrade of the interpreter, so new expressions could use them at once.
_UNGATED = ("optionals", 33)

NAMESPACED_FUNCTIONS = frozenset(
    name for _, _, names in _LIBRARIES for name in names.split() if "." in name
)


class Environment(msgspec.Struct, frozen=True):
    """A server of one minor version, which compiles a stored expression or a `new` one."""

    minor: int
    new: bool = False
    mutates: bool = False
    """Whether the expression belongs to a mutating policy, which can build patches."""
    binds: bool = False
    """Whether it has `cel.bind`, as a device selector does."""

    @property
    def level(self) -> int:
        """The minor version whose features are enabled.

        A new expression must still work after a rollback by one minor version.
        """
        return self.minor - self.new

    def overloads(self, function: str) -> list[Overload]:
        return _overloads(self, function)


@functools.lru_cache(maxsize=1024)
def _overloads(environment: Environment, function: str) -> list[Overload]:
    found: list[Overload] = []
    for library, since, names in _LIBRARIES:
        level = environment.minor if (library, since) == _UNGATED else environment.level
        if since <= level and function in names.split():
            module = importlib.import_module(f"setonce._cel.library.{library}")
            found += [each.as_of(environment.minor) for each in module.LIBRARY.functions[function]]
    return found
