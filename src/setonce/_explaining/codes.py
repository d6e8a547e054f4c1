"""Read what each finding code means from `codes.toml`."""

import functools
from importlib import resources

import msgspec


class CodeText(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The manual's entry for one finding code or audit name. Its text is Markdown."""

    severity: str
    summary: str
    details: str
    advice: list[str]
    page: str
    """The page under `docs/` that says more."""


class CodeGroup(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    codes: dict[str, CodeText]


@functools.cache
def code_groups() -> list[CodeGroup]:
    data = resources.files("setonce._explaining").joinpath("codes.toml").read_bytes()
    return msgspec.toml.decode(data, type=dict[str, list[CodeGroup]])["groups"]


def code_texts() -> dict[str, CodeText]:
    return {code: text for group in code_groups() for code, text in group.codes.items()}
