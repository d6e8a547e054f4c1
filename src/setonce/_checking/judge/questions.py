"""One request to the model, which later stages can vary and send again."""

from collections.abc import Hashable

import msgspec

from setonce._apiserver import metadata
from setonce._apiserver.answers import Answer
from setonce._apiserver.apply.last_applied import as_recorded
from setonce._apiserver.server import Applier
from setonce._checking.judge.model import ClusterModel
from setonce._fields.paths import with_value
from setonce._fields.values import Object, without
from setonce._findings import Finding, origin_of
from setonce._kube.objects import Manifest


class Question(msgspec.Struct, frozen=True):
    """A request to apply `new` over `old`, or to create `new` if `old` is None."""

    model: ClusterModel
    old: Manifest | None
    new: Manifest
    applier: Applier

    @property
    def previous(self) -> Object:
        """The old revision in a form that can be compared with the new manifest, or {} if none."""
        if self.old is None:
            return {}
        old = self.old.content
        if metadata.is_export(old):
            old = as_recorded(metadata.carry_over(without(old, "status"), None))
        return {**old, "apiVersion": self.new.api_version}

    def varied(self, *, old: Object | None = None, new: Object | None = None) -> "Question":
        """Return the same question with different content for either revision."""
        replace = msgspec.structs.replace
        was = replace(self.old, content=old) if self.old and old else self.old
        return replace(self, old=was, new=replace(self.new, content=new) if new else self.new)

    def on_release(self, minor: int) -> "Question":
        return msgspec.structs.replace(self, model=self.model.on_release(minor))

    def repeated(self) -> "Question":
        """Return a question that applies the old revision again."""
        return self.varied(new=self.previous)

    def touched(self) -> "Question":
        """Return the question with one harmless edit, because kubectl sends no empty patch."""
        path = ("metadata", "annotations", "touched")
        return self.varied(new=with_value(self.new.content, path, ""))

    def send(self) -> Answer:
        """Return the model's answer, treating placeholders as ordinary strings."""
        model, new = self.model, self.new.content
        stored = model.before.existing(self.old.content, self.applier) if self.old else None
        if stored and self.old and self.old.applied and self.applier.method == "client":
            stored = msgspec.structs.replace(stored, manifest=self.old.applied, schema=None)
        answer = model.after.apply(stored, new, self.applier)
        if answer.findings and (self.new.group, self.new.kind) in model.catalog_kinds:
            from setonce._checking.judge.catalog_answers import softened

            answer = softened(answer, self.new, model.schema_of(self.new))
        if model.policing is None or [f.code for f in answer.findings] != ["missing-crd"]:
            return answer
        said = model.policing.admit_without_schema(stored.obj if stored else None, new)
        return Answer([*said.findings, *answer.findings], answer.obj)


def cause(finding: Finding) -> Hashable:
    """Return a key that identifies a finding in related answers, whatever its message is."""
    origin = origin_of(finding)
    return finding.code, finding.path, origin and (origin.policy, origin.expression)


def causes(answer: Answer) -> set[Hashable]:
    return set(map(cause, answer.findings))
