"""Try a remedy on the model before it is printed."""

from collections.abc import Hashable

import msgspec

from setonce._apiserver.answers import Answer
from setonce._apiserver.kinds import Kind
from setonce._apiserver.server import Method, Stored
from setonce._checking.judge.judgement import Reply
from setonce._checking.judge.questions import Question, cause
from setonce._fields.values import Object
from setonce._findings import Violation


class Rehearsal:
    """Simulates patches and deploys of one object. A step that is rejected returns None."""

    def __init__(self, reply: Reply, kind: Kind) -> None:
        self.question, self.kind = reply.question, kind
        old, model = self.question.old, self.question.model
        self.stored = model.before.existing(old.content, self.question.applier) if old else None
        self.violations = reply.answer.violations
        # A violation that is waived or depends on a placeholder does not count against a remedy.
        self._set_aside = _causes(self.question.send()) - _causes(reply.answer)

    @property
    def live(self) -> Object:
        assert self.stored
        return self.kind.load(self.stored.obj)

    def patched(self, obj: Object, subresource: str = "") -> Stored | None:
        assert self.stored
        answer = self.question.model.after.put(self.stored.obj, obj, subresource)
        return None if self._left(answer) else Stored(answer.obj, self.stored.manifest)

    def deployed(
        self, stored: Stored | None, method: Method | None = None, manifest: Object | None = None
    ) -> Stored | None:
        question = self.question.varied(new=manifest)
        answer = _send(question, stored, method)
        return None if self._left(answer) else Stored(answer.obj, question.new.content)

    def deploys_twice(
        self, stored: Stored | None, method: Method | None = None, manifest: Object | None = None
    ) -> bool:
        """Return whether this deploy succeeds, and so does a later change sent the same way."""
        first = self.deployed(stored, method, manifest)
        later = self.question.varied(new=manifest).touched().new.content
        return first is not None and self.deployed(first, method, later) is not None

    def refusals(self, stored: Stored | None, manifest: Object | None = None) -> list[Violation]:
        """Return the violations of the next deploy, with a harmless edit so that it is sent."""
        return self._left(_send(self.question.varied(new=manifest).touched(), stored, None))

    def _left(self, answer: Answer) -> list[Violation]:
        return [each for each in answer.violations if cause(each) not in self._set_aside]


def _send(question: Question, stored: Stored | None, method: Method | None) -> Answer:
    applier = msgspec.structs.replace(question.applier, method=method or question.applier.method)
    return question.model.after.apply(stored, question.new.content, applier)


def _causes(answer: Answer) -> set[Hashable]:
    return set(map(cause, answer.violations))
