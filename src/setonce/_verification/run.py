"""Verify a policy: run every check without it, install it, and run the checks again."""

import contextlib
from collections.abc import Callable, Iterator, Sequence

from setonce._apiserver.catalog import Catalog
from setonce._apiserver.server import Server
from setonce._cluster.throwaway.client import Client
from setonce._cluster.throwaway.plane import ControlPlane, control_plane
from setonce._enforcement import compiler
from setonce._enforcement.plan import Choice, EnforcementPlan
from setonce._fields.values import Object
from setonce._kube.objects import Manifest
from setonce._kube.versions import (
    NEWEST_MINOR,
    OLDEST_ENFORCEABLE_MINOR,
    kube_version,
)
from setonce._policy.binding import bind
from setonce._policy.rules import KindName, PolicyRules
from setonce._sources.gotypes.project import GoSources
from setonce._verification import changes, freedoms, installing
from setonce._verification.bench import Bench
from setonce._verification.proving import Prover, Rehearsed
from setonce._verification.respellings import respelling_checks, round_trip_checks
from setonce._verification.results import CHANGE, FieldReport, Result, Verification
from setonce._verification.specimens import Builders, Specimens
from setonce._verification.trials import Claim
from setonce._verification.unsupported import unsupported_checks
from setonce._verification.webhook import serving
from setonce._webhook.settings import has_extra

# Storing an object of these groups could make the server call a real service, or change what it
# admits.
_NEVER_CREATED = ("admissionregistration.k8s.io", "apiregistration.k8s.io", "apiextensions.k8s.io")
_EVERYTHING = "everything"


def verify(
    policy: PolicyRules,
    crds: Sequence[Manifest],
    samples: Sequence[Object],
    progress: Callable[[str], None],
    sources: GoSources | None = None,
) -> Verification:
    """Verify the policy. If it is invalid, raise InputError, if possible before a server starts."""
    kinds = bind(policy, Catalog(NEWEST_MINOR, crds)).served
    if samples and not any(KindName.of(sample) in kinds for sample in samples):
        progress("warning: no sample is of a kind that the policy names")
    progress("starting a throwaway control plane")
    with control_plane() as plane, contextlib.closing(plane.client()) as client:
        verifier = Verifier(client, policy, crds, samples, sources)
        for warning in verifier.plan.warnings:
            progress(f"warning: {warning.file}:{warning.line}: {warning.message}")
        return verifier.run(verifier.plan, plane)


class Verifier:
    def __init__(
        self,
        client: Client,
        policy: PolicyRules,
        crds: Sequence[Manifest],
        samples: Sequence[Object],
        sources: GoSources | None = None,
    ) -> None:
        self._sources = sources or GoSources()
        self._client = client
        self._version: str = client.request("GET", "/version").body["gitVersion"]
        release = kube_version(self._version, OLDEST_ENFORCEABLE_MINOR)
        minor, modelled = release.known, release.modelled
        catalog = Catalog(modelled, crds)
        self._policy = bind(policy, catalog)
        self.plan = compiler.compile_policy(self._policy, catalog, minor, self._sources)
        definitions = filter(None, (catalog.definition(*kind) for kind in self._policy.served))
        self._bare_crds = [compiler.revise(definition).content for definition in definitions]
        model = Server(map(Manifest, self._bare_crds), modelled)
        self._builders = Builders(self._policy, model, samples)
        self._bench = Bench(client)

    def run(self, enforcement: EnforcementPlan, plane: ControlPlane | None = None) -> Verification:
        """Test these CRDs and admission policies, and with `plane` also the webhook."""
        is_needed = any(choice.engine == "webhook" for choice in self.plan.choices)
        plane = plane if is_needed and has_extra() else None
        if refusals := self._install_crds(self._bare_crds):
            return Verification(self._version, (), refusals)
        installing.install_users(self._client, self._policy)
        rehearsals = [self._rehearsed(choice, bool(plane)) for choice in self.plan.choices]
        refusals = self._install_crds(enforcement.crds)
        refusals += tuple(installing.install_policies(self._client, enforcement.admission))
        if refusals:
            return Verification(self._version, (), refusals)
        with serving(plane, self._client, self._policy) if plane else contextlib.nullcontext():
            return Verification(self._version, tuple(prove() for prove in rehearsals))

    def _install_crds(self, crds: Sequence[Object]) -> tuple[str, ...]:
        answers = [installing.install_crd(self._client, crd) for crd in crds]
        return tuple(answer.message for answer in answers if not answer.ok)

    def _rehearsed(self, choice: Choice, has_webhook: bool) -> Callable[[], FieldReport]:
        """Run a field's checks without the policy, and return a function that runs them with it."""
        of = Specimens(choice.rule, self._builders, self._bench.accepts)
        prover = Prover(of, self._bench, has_webhook)
        steps = list(filter(None, map(prover.rehearse, _checks(of, choice, prover, self._sources))))

        def finish(step: Rehearsed | Result) -> Result:
            return step if isinstance(step, Result) else prover.prove(step)

        return lambda: FieldReport(choice.rule, choice.engine, tuple(map(finish, steps)))


def _checks(of: Specimens, choice: Choice, prover: Prover, sources: GoSources) -> Iterator[Claim]:
    rule = choice.rule
    if obstacle := _obstacle(of, choice, prover):
        yield Claim(_EVERYTHING, "breach", (), obstacle)
        return
    assert of.plain
    if rule.mode and of.held:
        yield from changes.change_checks(of, of.held)
        yield from changes.detour_checks(of, of.held)
        yield from changes.route_checks(of, of.held)
        yield from respelling_checks(of, of.held, choice.strict)
        yield from round_trip_checks(of, of.held, sources)
        yield from freedoms.exception_checks(of, of.held)
    elif rule.mode:
        lacking = "found no valid object for which `when` is true; pass one with --samples"
        yield Claim(CHANGE, "breach", (), lacking)
    if rule.unsupported:
        yield from unsupported_checks(of, of.plain, rule.unsupported)
    yield from freedoms.life_cycle_checks(of, of.held or of.plain)


def _obstacle(of: Specimens, choice: Choice, prover: Prover) -> str | None:
    rule = choice.rule
    related = rule.unsupported and rule.unsupported.related
    if choice.engine == "webhook" and not prover.has_webhook:
        return "the webhook enforces this field; install setonce's [webhook] extra to test it"
    for kind in (rule.kind, *([related.kind] if related else [])):
        if kind.group in _NEVER_CREATED:
            return (
                f"verify never creates a {kind.kind}, because it could make the API server call a "
                "real service"
            )
    if of.plain is None:
        return "found no valid object that has the field; pass one with --samples"
    if refusal := prover.refusal_of(of.plain.obj):
        return (
            "pass a valid object with --samples; the server rejected the one that was tried: "
            f"{refusal}"
        )
    return None
