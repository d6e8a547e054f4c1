"""Draw updates, put each to the server and to the model, and tell how they compare."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count, cycle
from random import Random
from typing import Literal, TypeAlias

import msgspec

from setonce._apiserver.builtin.schemas import resources
from setonce._apiserver.catalog import Catalog
from setonce._apiserver.server import Method
from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT, Json, Object
from tools.explorer.cases import Case
from tools.explorer.mutations import Mutator
from tools.explorer.oracle import Oracle
from tools.explorer.seeds import Seed, load_cluster, load_seeds, with_variant

Outcome: TypeAlias = Literal["agrees", "settled by an export", "unknown", "missed", "false alarm"]

METHODS: tuple[Method, ...] = ("client", "server", "replace")
_FORMS = ("manifest", "manifest", "manifest", "export", "export without owners")
_BATCH = 8
_DRAWS = 5
_MAX_MESSAGE = 300
# Refusals that are about the rest of the cluster, which a dry run of the create does not consult.
_CONTENDED = re.compile("already allocated|already marked as default|has been modified|valid range")


class Result(msgspec.Struct):
    case: Case
    outcome: Outcome
    stored: Object
    """What the server held afterwards."""


class _Draft(msgspec.Struct):
    id: str
    old: Object
    new: Object
    new_is_valid: bool


class Explorer:
    def __init__(self, oracle: Oracle, seed: int, kinds: Sequence[str] = ()) -> None:
        self._oracle = oracle
        self._random = Random(seed)
        self._names = (f"x{seed}-{number:05}" for number in count())
        self._namespaces: set[str] = set()
        self._catalog = Catalog(oracle.minor, [])
        self._cluster = [obj for obj in load_cluster() if _is_served(obj, oracle.minor)]
        self._seeds = [
            seed
            for seed in load_seeds()
            if _is_served(seed.manifest, oracle.minor)
            and (not kinds or seed.manifest["kind"] in kinds)
        ]
        for obj in self._cluster:
            oracle.client.create(obj)

    def results(self) -> Iterator[Result]:
        """Endless. A batch is of one seed, so that kinds do not get in each other's way."""
        for method in cycle(METHODS):
            [seed] = self._random.choices(self._seeds, [seed.weight for seed in self._seeds])
            drafts = [self._draft(seed, slot) for slot in range(1, _BATCH + 1)]
            refusals = self._oracle.create([draft.old for draft in drafts], method)
            created = [
                draft for draft, refusal in zip(drafts, refusals, strict=True) if not refusal
            ]
            results = list(self._updated(seed, created, method))
            for draft in created:
                self._oracle.remove(draft.old)
            yield from results

    def _namespace(self, name: str) -> str:
        if name not in self._namespaces:
            self._namespaces.add(name)
            namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
            self._oracle.client.create(namespace)
        return name

    def _draft(self, seed: Seed, slot: int) -> _Draft:
        kind = self._catalog.kind(seed.manifest["apiVersion"], seed.manifest["kind"])
        name, random = next(self._names), self._random
        metadata = {"name": name} | seed.manifest.get("metadata", {})
        if kind.namespaced:
            metadata["namespace"] = self._namespace(f"explored-{kind.plural}")
        manifest, variants = _filled(
            [seed.manifest | {"metadata": metadata}, seed.variants], name, slot
        )
        mutator = Mutator(random, kind.schema)

        def edited(obj: Object, stored: Object, edits: int) -> tuple[Object, bool]:
            """Mostly valid: a few draws are made in search of that."""
            if not edits:
                return obj, True
            for _ in range(_DRAWS):
                result = obj
                for _ in range(edits):
                    if variants and random.random() < 0.5:
                        result = with_variant(result, random.choice(variants))
                    else:
                        result = mutator.mutated(result, stored)
                if is_valid := self._oracle.try_creating(result).ok:
                    break
            return result, is_valid

        base = manifest
        for variant in random.choices(variants, k=random.randrange(4)) if variants else ():
            if self._oracle.try_creating(varied := with_variant(base, variant)).ok:
                base = varied
        stored = self._oracle.try_creating(base).body
        sides = [edited(base, stored, random.choice(edits)) for edits in ([0, 0, 1], [1, 1, 2, 3])]
        random.shuffle(sides)
        return _Draft(name, sides[0][0], *sides[1])

    def _updated(self, seed: Seed, drafts: list[_Draft], method: Method) -> Iterator[Result]:
        forms = [self._random.choice(_FORMS) for _ in drafts]
        for draft, form in zip(drafts, forms, strict=True):
            self._oracle.settle(draft.old)
            if form != "manifest" and seed.live and self._random.random() < 0.8:
                self._oracle.act_as_controller(draft.old, self._random.choice(seed.live))
        exports = [self._oracle.client.get(draft.old).body for draft in drafts]
        refusals = self._oracle.update([draft.new for draft in drafts], method) if drafts else []
        for draft, form, export, refusal in zip(drafts, forms, exports, refusals, strict=True):
            # A manifest that could not be created either is a matter for plain validation.
            if refusal and (not draft.new_is_valid or _CONTENDED.search(refusal)):
                continue
            exported = Case(
                id=f"{draft.new['kind']}-{draft.id}",
                kubernetes=f"1.{self._oracle.minor}",
                apply=method,
                verdict="rejected" if refusal else "accepted",
                old=export,
                new=draft.new,
                cluster=[obj for obj in self._cluster if obj["kind"] == seed.consults],
                server_said=refusal[:_MAX_MESSAGE],
            )
            case = _in_form(exported, form, draft.old)
            yield Result(case, _outcome(case, exported), self._oracle.client.get(draft.new).body)


def _is_served(obj: Object, minor: int) -> bool:
    return (obj["apiVersion"], obj["kind"]) in resources(minor)


def _filled(value: Json, name: str, slot: int) -> Json:
    text = json.dumps(value).replace("CASE", name).replace("SLOT", str(slot))
    return json.loads(re.sub(r'(?<=odePort": )300\d\d', lambda m: str(int(m[0]) + 10 * slot), text))


def _in_form(exported: Case, form: str, manifest: Object) -> Case:
    if form == "manifest":
        return msgspec.structs.replace(exported, old=manifest, cluster=[])
    if form == "export":
        return exported
    bare = with_value(exported.old, ("metadata", "managedFields"), ABSENT)
    return msgspec.structs.replace(exported, old=bare)


def _outcome(case: Case, exported: Case) -> Outcome:
    """`unknown` counts as right only if the model is right once it has the full export."""
    verdict = case.judged().verdict
    if verdict == case.verdict:
        return "agrees"
    if verdict == "unknown":
        return "settled by an export" if exported.judged().verdict == case.verdict else "unknown"
    return "false alarm" if verdict == "rejected" else "missed"
