"""Render a Flux HelmRelease as helm-controller would upgrade it."""

import hashlib
from functools import cached_property
from typing import Literal, Self

from msgspec.structs import replace

from setonce._deployers.base import Deployer, Settings
from setonce._deployers.flux_release import HelmController
from setonce._deployers.terms import Override, UnitTerms
from setonce._errors import InputError
from setonce._fields.paths import value_at
from setonce._fields.values import Json
from setonce._sources.discovery.charts import copy_of, defines_group
from setonce._sources.discovery.declared import (
    DeclaredUnit,
    Ending,
    ObjectName,
    UnitInputs,
    UnitOutput,
)
from setonce._sources.discovery.fields import is_on, map_at, text_at
from setonce._sources.discovery.flux.chart_source import ChartSource, PreparedChart
from setonce._sources.discovery.flux.controllers import controller
from setonce._sources.discovery.flux.upgrade import ReleaseRevision, upgrade
from setonce._sources.discovery.flux.values import ReleaseValues, holders, values_of
from setonce._sources.discovery.scanning import kinds_at_any_depth
from setonce._system.programs import CannotRunError

_LONGEST_NAME = 53
_SERVER_SIDE_FROM = (1, 5)
_KEEP = "first deploy the chart with the annotation helm.sh/resource-policy: keep on it"
_SETTLE_METHOD = "set spec.upgrade.serverSideApply on the HelmRelease to enabled or disabled"


class FluxRelease(DeclaredUnit):
    is_chart = True
    _standstill: Override | None = None
    _chart_name = ""

    @property
    def namespace(self) -> str:
        return text_at(self.spec, "targetNamespace") or self.name.namespace or "default"

    @property
    def _release(self) -> str:
        target = text_at(self.spec, "targetNamespace")
        name = text_at(self.spec, "releaseName") or "-".join(filter(None, [target, self.name.name]))
        if len(name) <= _LONGEST_NAME:
            return name
        return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"

    @property
    def _target(self) -> dict[str, str]:
        return {
            "release name": self._release,
            "target namespace": self.namespace,
            "storage namespace": text_at(self.spec, "storageNamespace") or self.name.namespace,
        }

    @cached_property
    def _source(self) -> ChartSource:
        return ChartSource(self.site, self.spec, self.name.namespace)

    @cached_property
    def _values(self) -> ReleaseValues:
        return values_of(self.site, self.spec, self.name.namespace)

    @property
    def _settings(self) -> Json:
        """Everything except the chart that makes Flux upgrade the release when it changes."""
        own = [self.spec.get(key) or None for key in ("postRenderers", "commonMetadata")]
        return self._values.known, self._values.missing, own, self._target

    def references(self) -> list[ObjectName]:
        values = (name for name, _ in holders(self.spec, self.name.namespace))
        return [*self._source.references(), *values]

    def _find_inputs(self) -> UnitInputs:
        return self._source.inputs()

    def kinds(self) -> frozenset[str]:
        return super().kinds() | self._kinds_in_values

    @cached_property
    def _kinds_in_values(self) -> frozenset[str]:
        """The kinds of unit in its values, which a chart may output. Other kinds are ignored.

        Most values that have a `kind` only refer to an object.
        """
        return kinds_at_any_depth(self._spec_text) & {
            "Kustomization",
            "Application",
            "ApplicationSet",
        }

    def may_define(self, group: str) -> bool:
        return defines_group(self._revision(self._source.prepared(1)).copy, group)

    def render(self) -> UnitOutput:
        return upgrade(None, self._revision(self._source.prepared(1)), self.site, self.site)[1]

    def render_after(self, old: Self | None) -> tuple[UnitOutput, UnitOutput]:
        before, after = old and old._prepared(None), self._prepared(old)
        if isinstance(before, InputError) or isinstance(after, InputError):
            if old and self._is_surely_unchanged(old):
                return UnitOutput(), UnitOutput()
        elif old and before:
            after = self._as_deployed(old, before, after)
        was = before if isinstance(before, ReleaseRevision) else None
        now = after if isinstance(after, ReleaseRevision) else None
        if self._standstill and self._standstill.action == "idle":
            output = upgrade(None, was, self.site, self.site)[1]
            return output, output
        is_update = old is not None and self.replaces(old) is None
        outputs = upgrade(was, now, old.site if old else self.site, self.site, is_update)
        return (
            UnitOutput(error=before) if isinstance(before, InputError) else outputs[0],
            UnitOutput(error=after) if isinstance(after, InputError) else outputs[1],
        )

    def _prepared(self, old: Self | None) -> ReleaseRevision | InputError:
        try:
            generation = 2 if old and old._source.address != self._source.address else 1
            return self._revision(self._source.prepared(generation))
        except CannotRunError:
            raise
        except InputError as error:
            return error

    def _revision(self, chart: PreparedChart) -> ReleaseRevision:
        self._chart_name = chart.release[0]
        copy = copy_of(chart.files, chart.source, self.site.tools)
        return ReleaseRevision(
            self.name, self.spec, self._release, self.namespace, chart, copy, self._values
        )

    def _is_surely_unchanged(self, old: Self) -> bool:
        """Tell whether we know, without the chart, that Flux will not upgrade the release."""
        try:
            same = self._settings == old._settings and self._source.address == old._source.address
        except InputError:
            return False
        return same and self.inputs.is_same(old.inputs)

    def _as_deployed(
        self, old: Self, before: ReleaseRevision, after: ReleaseRevision
    ) -> ReleaseRevision:
        """Return the revision that Flux really deploys.

        Flux only packages a chart again when its version changes. An edit without a new version has
        to wait for one.
        """
        if before.chart.release != after.chart.release:
            return after
        is_edited = not self.inputs.is_same(old.inputs)
        if self._settings != old._settings:
            return replace(after, chart=before.chart, copy=before.copy) if is_edited else after
        why = (
            "the chart's version has not changed, and Flux only deploys the edit with a new version"
        )
        self._standstill = Override("skip", why) if is_edited else Override("idle")
        return after

    def replaces(self, old: Self) -> Ending | None:
        was, now = old._target, self._target
        in_place = text_at(self.spec, "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate"
        if old._chart_name and self._chart_name and not in_place:
            was["chart name"], now["chart name"] = old._chart_name, self._chart_name
        what = next((key for key in now if was[key] != now[key]), None)
        if what is None:
            return None
        why = f"the {what} of {self.id} changes, which uninstalls the release"
        condition = "once it is resumed" if self._is_suspended(old) else ""
        return Ending(why, condition=condition, is_replaced=True)

    def _is_suspended(self, old: Self | None) -> bool:
        """Tell whether the release is suspended before the change reaches it.

        An edit to the HelmRelease arrives together with `suspend`, but an edit to its chart may
        arrive first.
        """
        is_in_time = old is None or is_on(old.spec, "suspend") or self.inputs.is_same(old.inputs)
        return is_in_time and is_on(self.spec, "suspend")

    def deployer(self, old: Self | None) -> Deployer:
        step = map_at(self.spec, "upgrade" if old else "install")
        method, is_suspended = self._method(old), self._is_suspended(old)
        deployer = HelmController(
            Settings(
                method=method,
                force=is_on(step, "force"),
                take_ownership=not is_on(step, "disableTakeOwnership"),
                force_conflicts=True,
            )
        )
        deployer.removal = f"it is no longer in the chart of {self.id}"
        waiting = "with the chart's next version" if self._standstill else ""
        deployer.terms = UnitTerms(
            standstill=(
                Override("skip", f"{self.id} is suspended") if is_suspended else self._standstill
            ),
            prune_condition="once it is resumed" if is_suspended else waiting,
            moving=f"To keep it, {_KEEP}, and move it in a later change.",
            after_rejection=self._remediation() if old else None,
            other_method="" if method else _SETTLE_METHOD,
        )
        return deployer

    def _method(self, old: Self | None) -> Literal["server", "client"] | None:
        """Return the apply method, or None if the files do not show it.

        By default, an upgrade keeps the method of the previous release.
        """
        chosen = text_at(self.spec, "upgrade", "serverSideApply") if old else ""
        running = controller(self.site, "helm-controller")
        is_helm_3 = running.version is not None and running.version < _SERVER_SIDE_FROM
        if is_helm_3 or "beta" in self.declaration.api_version or chosen == "disabled":
            return "client"
        before = text_at(old.spec, "upgrade", "serverSideApply") if old else ""
        installed = value_at((old or self).spec, ("install", "serverSideApply"), None)
        if "enabled" in (chosen, before) or (installed is True and before != "disabled"):
            return "server"
        if (
            before == "disabled"
            or installed is False
            or running.has_gate("UseHelm3Defaults", False)
        ):
            return "client"
        return "server" if running.version and old is None else None

    def _remediation(self) -> Override | None:
        remediation = map_at(self.spec, "upgrade", "remediation")
        acts = remediation.get("retries") or is_on(remediation, "remediateLastFailure")
        retries_only = text_at(self.spec, "upgrade", "strategy", "name") == "RetryOnFailure"
        if retries_only or not acts or remediation.get("strategy") != "uninstall":
            return None
        return Override(
            "recreate",
            f"the upgrade fails, and {self.id} remediates that by uninstalling the release",
            "Set spec.upgrade.remediation.strategy to rollback, or undo the edit that is rejected.",
        )

    def remover(self, ending: Ending) -> Deployer:
        is_kept = is_on(self.spec, "suspend") and not ending.is_replaced
        deletes = ending.is_deleted and not is_kept
        deployer = HelmController(Settings(prune=deletes))
        deployer.removal, deployer.keeping = ending.why, _KEEP
        deployer.terms = ending.terms(f"To keep it, {_KEEP}, and make this change afterwards.")
        return deployer
