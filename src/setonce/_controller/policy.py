"""`setonce.Policy`, the public class through which a controller uses a policy file."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

from setonce._apiserver.catalog import Catalog
from setonce._controller.comparing import Comparison
from setonce._controller.drift import Drift
from setonce._controller.normalizers import Normalizer, Normalizers
from setonce._controller.record import Record, write_record
from setonce._errors import InputError
from setonce._fields.values import Object
from setonce._kube.versions import NEWEST_MINOR
from setonce._policy import rules
from setonce._policy.binding import bind, misspelt_kinds
from setonce._policy.file_name import CONFIG_FILE
from setonce._policy.loading import load_policy
from setonce._sources.crds import read_crds
from setonce._sources.files import Sources
from setonce._yaml.json_values import as_sent

# A backend rarely stores these, so they are copied from the desired object if `observed` lacks
# them.
_KEPT_BY_KUBERNETES = ("metadata", "status")


class Policy:
    """A policy file, loaded for a controller. Create one with `load`. Threads can share it."""

    def __init__(self, bound: rules.PolicyRules) -> None:
        self._policy = bound

    @classmethod
    def load(
        cls, path: str | os.PathLike[str] = CONFIG_FILE, *, crds: Sources | None = None
    ) -> Self:
        """Load a policy file. Raise InputError if any input is invalid.

        `crds` are objects, files or folders. With a kind's CRD, its paths are checked, and its
        quantities, sets and keyed lists are recognised.
        """
        policy = load_policy(path)
        catalog = Catalog(NEWEST_MINOR, read_crds(crds or ()))
        bound = bind(policy, catalog, partial=True)
        for _, error in misspelt_kinds(bound, catalog):
            raise error
        return cls(bound)

    def compare(
        self,
        desired: Mapping[str, Any],
        observed: Mapping[str, Any],
        related: Mapping[str, Any] | Iterable[Mapping[str, Any]] | None = None,
        *,
        record: str | None = None,
        normalizers: Mapping[str, Normalizer] | None = None,
    ) -> Drift:
        """Sort the differences in the policy's fields into conflicts and tolerated differences.

        `observed` is the backend's state in the object's shape, such as `{"spec": {...}}`.
        `related` are the objects that an `unsupported` condition may read. `record` is the string
        that `record()` returned. `normalizers` maps a field to a function that converts a value to
        its canonical form. No argument is changed.
        """
        spec = _typed(desired, "desired")
        others = [related] if isinstance(related, Mapping) else related or ()
        return Comparison(
            policy=self._policy,
            desired=spec,
            observed=_in_shape_of(spec, _copied(observed, "observed")),
            related=[_typed(obj, "a related object") for obj in others],
            record=Record(record),
            normalizers=Normalizers(self._policy, normalizers or {}),
        ).drift()

    def record(self, sent: Mapping[str, Any], returned: Mapping[str, Any]) -> str:
        """Return a string to store in the status and to pass to `compare` as `record`.

        Call it after creating or migrating a resource. `sent` is the object, and `returned` is the
        backend's response in the same shape.
        """
        spec = _typed(sent, "sent")
        return write_record(self._policy, spec, _in_shape_of(spec, _copied(returned, "returned")))


def _copied(obj: Mapping[str, Any], name: str) -> Object:
    if not isinstance(obj, Mapping):
        raise InputError(f"{name} must be a mapping, not {type(obj).__name__}")
    try:
        copy: Object = as_sent(obj)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    return copy


def _typed(obj: Mapping[str, Any], name: str) -> Object:
    copy = _copied(obj, name)
    if not all(isinstance(copy.get(key), str) for key in ("apiVersion", "kind")):
        raise InputError(f"{name} needs an apiVersion and a kind, as in the whole object")
    return copy


def _in_shape_of(spec: Object, backend: Object) -> Object:
    kept = {key: spec[key] for key in _KEPT_BY_KUBERNETES if key in spec}
    return kept | backend | {"apiVersion": spec["apiVersion"], "kind": spec["kind"]}
