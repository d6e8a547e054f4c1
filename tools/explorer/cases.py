"""A request with the real server's verdict, and the model's verdict on the same request."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

import setonce
from setonce._apiserver.server import Method
from setonce._fields.values import Object

RECORDED = Path(__file__).parents[2] / "tests" / "builtin" / "recorded.jsonl"


class Case(msgspec.Struct, omit_defaults=True):
    id: str
    kubernetes: str
    apply: Method
    verdict: str
    old: Object | None
    """A manifest or an export, or None for a create."""
    new: Object
    cluster: list[Object] = []
    """Other objects that the model is shown."""
    server_said: str = ""
    stored_by: str | None = None
    """The older release that stored `old`."""
    known_miss: str = ""
    """Why the model accepts this although the server does not; written in afterwards."""

    @property
    def is_from_an_export(self) -> bool:
        return self.old is not None and "uid" in self.old["metadata"]

    def judged(self) -> setonce.ObjectReport:
        old, new = [*filter(None, [self.old]), *self.cluster], [self.new, *self.cluster]
        report = setonce.check(
            old, new, apply=self.apply, kubernetes_version=self.kubernetes, stored_by=self.stored_by
        )
        return report.objects[0]


def read_cases(file: Path = RECORDED) -> list[Case]:
    return msgspec.json.Decoder(Case).decode_lines(file.read_bytes())


def append_cases(cases: Iterable[Case], file: Path = RECORDED) -> None:
    with file.open("ab") as output:
        output.write(msgspec.json.Encoder().encode_lines(cases))
