"""The safe way through a rejection. Commands are printed, and never run."""

import msgspec


class Step(msgspec.Struct, frozen=True):
    """What to do, and the lines that do it, quoted for a POSIX shell."""

    text: str
    commands: tuple[str, ...] = ()


class Remedy(msgspec.Struct, frozen=True):
    """Steps to take in order, and what could be lost by them."""

    steps: tuple[Step, ...]
    risk: str = ""
