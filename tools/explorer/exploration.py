"""Draw creates and updates, put each to the server and to the model, and tell how they compare."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import count, cycle
from pathlib import Path
from random import Random
from typing import Literal, TypeAlias

import msgspec

from setonce._apiserver.builtin.schemas import resources
from setonce._apiserver.server import Method, Server
from setonce._fields.paths import with_value
from setonce._fields.values import ABSENT, Json, Object, without
from tools.explorer.cases import Case
from tools.explorer.doubtful import TEXTS
from tools.explorer.mutations import Mutator
from tools.explorer.oracle import Oracle
from tools.explorer.seeds import Seed, load_cluster, load_seeds, seeds_from, with_variant

Outcome: TypeAlias = Literal["agrees", "settled by an export", "unknown", "missed", "false alarm"]

METHODS: tuple[Method, ...] = ("client", "server", "replace")
_FORMS = ("manifest", "manifest", "manifest", "export", "export without owners")
_BATCH = 12
_CREATES = 4
_RENAMED = 0.05
_MAX_MESSAGE = 300
# Rejections that are about the server's flags or about other objects, not about the manifest.
_ABOUT_THE_CLUSTER = re.compile(
    "already allocated|already marked as default|has been modified|valid range|already exists"
    "|not configured on this cluster|not configured for dual-stack|failed to allocate IP"
    "|no PriorityClass with name|priority admission controller|RuntimeClass .* not found"
    "|failed calling webhook|exceeded quota|status unknown for quota|admin-access: true"
    "|when serviceAccountName is not set"  # The plugin that sets it is off in a throwaway server.
)


class Result(msgspec.Struct):
    case: Case
    outcome: Outcome
    stored: Object
    """The object that the server stored afterwards."""
    base: Object
    """The manifest that the new one is an edit of."""


class _Draft(msgspec.Struct):
    id: str
    old: Object
    new: Object


class Explorer:
    def __init__(
        self, oracle: Oracle, seed: int, kinds: Sequence[str] = (), given: Sequence[Path] = ()
    ) -> None:
        """Given files of manifests, it draws from them and from its own seeds equally often."""
        self.left_out = 0
        self._stored: dict[int, Object] = {}
        self._oracle = oracle
        self._random = Random(seed)
        self._names = (f"x{seed}-{number:05}" for number in count())
        self._namespaces: set[str] = set()
        self._model = Server(minor=oracle.minor)
        self._cluster = [obj for obj in load_cluster() if _is_served(obj, oracle.minor)]
        pools = [
            [
                seed
                for seed in seeds
                if _is_served(seed.manifest, oracle.minor)
                and (not kinds or seed.manifest["kind"] in kinds)
            ]
            for seeds in (load_seeds(), seeds_from(given))
        ]
        self._pools = list(filter(None, pools))
        for obj in self._cluster:
            oracle.client.create(obj)

    def results(self, creates_only: bool = False) -> Iterator[Result]:
        """Endless. A batch is of one seed, so that kinds do not get in each other's way."""
        for method in cycle(METHODS):
            pool = self._random.choice(self._pools)
            [seed] = self._random.choices(pool, [seed.weight for seed in pool])
            drafts = [self._draft(seed, slot) for slot in range(1, _BATCH + 1)]
            if creates_only or seed.is_only_tried:
                yield from self._created(drafts, method)
                continue
            yield from self._created(drafts[:_CREATES], method)
            drafts = drafts[_CREATES:]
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
        kind = self._model.catalog.kind(seed.manifest["apiVersion"], seed.manifest["kind"])
        name, random = next(self._names), self._random
        metadata = {"name": name} | seed.manifest.get("metadata", {})
        if kind.namespaced:
            metadata["namespace"] = self._namespace(f"explored-{kind.plural}")
        manifest, variants = _filled(
            [seed.manifest | {"metadata": metadata}, seed.variants], name, slot
        )
        mutator = Mutator(random, kind.schema)

        def edited(obj: Object, edits: int) -> Object:
            for _ in range(edits):
                if variants and random.random() < 0.5:
                    obj = with_variant(obj, random.choice(variants))
                else:
                    obj = mutator.mutated(obj, self._as_stored(seed, manifest))
            return obj

        base = manifest
        for variant in random.choices(variants, k=random.randrange(4)) if variants else ():
            if self._is_valid(varied := with_variant(base, variant)):
                base = varied
        if random.random() < 0.5:
            return _Draft(
                name, base, mutator.with_doubtful_value(edited(base, random.randrange(2)))
            )
        sides = [edited(base, random.choice(edits)) for edits in ([0, 0, 1], [1, 1, 2, 3])]
        random.shuffle(sides)
        return _Draft(name, *sides)

    def _is_valid(self, manifest: Object) -> bool:
        """The model's word will do here: it only steers, and the server judges what is drawn."""
        return not self._model.put(None, manifest).violations

    def _as_stored(self, seed: Seed, manifest: Object) -> Object:
        if id(seed) not in self._stored:
            answer = self._oracle.try_creating(manifest)
            self._stored[id(seed)] = without(answer.body, "metadata") if answer.ok else {}
        return self._stored[id(seed)]

    def _created(self, drafts: list[_Draft], method: Method) -> Iterator[Result]:
        """A create is sent as a dry run: by server-side apply, or else as a plain POST."""
        method = "server" if method == "server" else "replace"
        for draft in drafts:
            new = draft.new
            if self._random.random() < _RENAMED:
                name = self._random.choice(
                    [t for t in TEXTS if re.fullmatch(r"[\w.:*+-]{3,}", t, re.A)]
                )
                new = with_value(new, ("metadata", "name"), name)
            if new["kind"] == "Service":  # A dry run does not allocate its ports.
                [refusal] = self._oracle.create([new], method)
                self._oracle.remove(new)
            else:
                refusal = self._oracle.try_creating(new, method).message
            if not self._is_left_out(refusal):
                case = Case(
                    id=f"{new['kind']}-{draft.id}",
                    kubernetes=f"1.{self._oracle.minor}",
                    apply=method,
                    verdict="rejected" if refusal else "created",
                    old=None,
                    new=new,
                    server_said=refusal[:_MAX_MESSAGE],
                )
                yield Result(case, _outcome(case, case), {}, draft.old)

    def _is_left_out(self, refusal: str) -> bool:
        is_about_the_cluster = _ABOUT_THE_CLUSTER.search(refusal) is not None
        self.left_out += is_about_the_cluster
        return is_about_the_cluster

    def _updated(self, seed: Seed, drafts: list[_Draft], method: Method) -> Iterator[Result]:
        forms = [self._random.choice(_FORMS) for _ in drafts]
        for draft, form in zip(drafts, forms, strict=True):
            self._oracle.settle(draft.old)
            if form != "manifest" and seed.live and self._random.random() < 0.8:
                self._oracle.act_as_controller(draft.old, self._random.choice(seed.live))
        exports = [self._oracle.client.get(draft.old).body for draft in drafts]
        refusals = self._oracle.update([draft.new for draft in drafts], method) if drafts else []
        for draft, form, export, refusal in zip(drafts, forms, exports, refusals, strict=True):
            if self._is_left_out(refusal):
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
            stored = {} if refusal else self._oracle.client.get(draft.new).body
            yield Result(case, _outcome(case, exported), stored, draft.old)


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
