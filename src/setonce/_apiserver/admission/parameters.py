"""Evaluate a policy for each parameter of a binding, including any that are not in the files."""

from collections.abc import Callable, Iterator

from setonce._apiserver.admission.attempts import Attempt
from setonce._apiserver.admission.declarations import ParamKind, ParamRef
from setonce._apiserver.admission.evaluation import Objection
from setonce._apiserver.admission.selectors import selects
from setonce._apiserver.admission.surroundings import Surroundings, not_in_the_files
from setonce._apiserver.admission.variables import Partial, as_live
from setonce._apiserver.metadata import text_map
from setonce._fields.names import dns1123_subdomain
from setonce._fields.values import Json, Object

Evaluate = Callable[[object], list[Objection]]
_NOBODYS_NAME = "/"


class Parameters:
    """The parameters that one binding selects for one request."""

    def __init__(
        self, of_kind: ParamKind, reference: ParamRef, attempt: Attempt, cluster: Surroundings
    ) -> None:
        self._of_kind = of_kind
        self._reference = reference
        self._attempt = attempt
        self._cluster = cluster
        self._kind = cluster.kind(of_kind.api_version, of_kind.kind)
        self._namespace = reference.namespace or attempt.namespace

    def objections(self, evaluate: Evaluate) -> list[Objection]:
        if fault := self._misconfiguration():
            return [Objection("fatal", fault)]
        in_reach = self._in_reach()
        chosen = [obj for name, obj in in_reach.items() if self._selects(name, obj)]
        found = [o for obj in chosen for o in evaluate(as_live(obj, self._kind, self._cluster))]
        name = self._reference.name
        settled = self._cluster.complete or name in in_reach
        if not chosen and self._reference.parameter_not_found_action == "Deny":
            message = f"there is no {self._describe(name)}, and parameterNotFoundAction is Deny"
            found.append(Objection("fatal", message, doubt=None if settled else self._lack(name)))
        if settled:
            return found
        if name:
            return self._supposing(name, evaluate) + found
        return found + self._of_others(in_reach, bool(chosen), evaluate)

    def _misconfiguration(self) -> str | None:
        if self._kind is None:
            return None
        if self._kind.namespaced and not self._namespace:
            return "paramRef names no namespace, and the object is cluster-scoped"
        if not self._kind.namespaced and self._reference.namespace:
            return f"paramRef names a namespace, but {self._of_kind.kind} is cluster-scoped"
        return None

    def _in_reach(self) -> dict[str, Object]:
        objects = self._cluster.objects(self._of_kind.api_version, self._of_kind.kind)
        return {name: obj for (ns, name), obj in objects.items() if ns in ("", self._namespace)}

    def _selects(self, name: str, obj: Object) -> bool:
        if self._reference.selector is None:
            return name == self._reference.name
        return bool(selects(self._reference.selector, text_map(obj["metadata"], "labels")))

    def _of_others(
        self, known: dict[str, Object], any_chosen: bool, evaluate: Evaluate
    ) -> list[Objection]:
        """Evaluate the policy for parameters that a selector may match only in the cluster.

        If the policy picks its parameter by a name in the object, the parameter with that name is
        considered. Otherwise, if any parameters in the files match, they are assumed to be the only
        ones.
        """
        whichever = self._supposing("", evaluate)
        if not whichever:
            return []
        if self._supposing(_NOBODYS_NAME, evaluate):
            return [] if any_chosen else whichever
        texts = set(_texts([self._attempt.new, self._attempt.old])) - known.keys()
        names = sorted(text for text in texts if not dns1123_subdomain(text))
        return [objection for name in names for objection in self._supposing(name, evaluate)]

    def _supposing(self, name: str, evaluate: Evaluate) -> list[Objection]:
        """Return the possible violations for a parameter of which at most the name is known."""
        reason = self._lack(name)
        metadata = Partial({"name": name} if name else {}, reason)
        return [o.doubted(reason) for o in evaluate(Partial({"metadata": metadata}, reason))]

    def _lack(self, name: str) -> str:
        return not_in_the_files(self._describe(name) if name else f"a {self._describe(name)}")

    def _describe(self, name: str) -> str:
        namespaced = self._namespace and (self._kind is None or self._kind.namespaced)
        where = f" in namespace {self._namespace}" if namespaced else ""
        return f"{self._of_kind.kind} {name or 'that the binding selects'}{where}"


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _texts(part)
