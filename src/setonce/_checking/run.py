"""Check one set of objects against another."""

from collections.abc import Sequence

from setonce._apiserver.custom.definitions import is_crd
from setonce._apiserver.server import Applier, Server
from setonce._apiserver.versions import NEWEST_MINOR, parse_minor
from setonce._checking.judging import Judge
from setonce._checking.options import Options
from setonce._checking.pairing import pair_up
from setonce._checking.results import Report, blocks
from setonce._manifests.files import Inputs
from setonce._manifests.objects import Manifest


def run_check(old: Inputs, new: Inputs, crds: Sequence[Manifest], options: Options) -> Report:
    asked = parse_minor(options.kubernetes_version)
    minor = min(asked, NEWEST_MINOR)
    notes = [f"Kubernetes 1.{asked} is judged as 1.{minor}, the newest known"] * (asked > minor)
    # Each side's own CRDs come first for it, then those given apart, then the other side's.
    new_crds = filter(is_crd, new.manifests)
    before = Server([*new_crds, *crds, *old.manifests], minor)
    after = Server([*old.manifests, *crds, *new.manifests], minor)
    judge = Judge(before, after, Applier(options.apply or "client"))
    pairs = pair_up(old.manifests, new.manifests, after.catalog, options.namespace)
    objects = tuple(map(judge.judge, pairs))
    return Report(
        ok=options.warn_only or not any(blocks(result, options.strict) for result in objects),
        objects=objects,
        skipped_files=(*old.skipped_files, *new.skipped_files),
        notes=tuple(notes),
    )
