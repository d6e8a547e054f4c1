"""The steps that safely get a rejected change deployed. Commands are printed and never run."""

import msgspec


class Step(msgspec.Struct, frozen=True):
    """An instruction, and the commands that carry it out, quoted for a POSIX shell."""

    text: str
    commands: tuple[str, ...] = ()


class Remedy(msgspec.Struct, frozen=True):
    """Steps to take in order, and the risk of taking them."""

    steps: tuple[Step, ...]
    risk: str = ""
