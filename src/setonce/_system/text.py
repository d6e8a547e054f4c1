"""Read a file, standard input or a program's output as text, within a size limit."""

import json
import os

from setonce._errors import InputError

STANDARD_INPUT = "-"
MAX_FILE_BYTES = 128 * 2**20


def read_text(path: str | os.PathLike[str]) -> str:
    """Read a file, or standard input for `-`, and keep its line endings."""
    piped = path == STANDARD_INPUT
    name = "<stdin>" if piped else os.fspath(path)
    try:
        with open(0 if piped else path, "rb", closefd=not piped) as stream:
            size = os.fstat(stream.fileno()).st_size
            data = stream.read(min(size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}", name) from None
    return decode(data, name)


def decode(data: bytes, name: str) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"over the limit of {MAX_FILE_BYTES // 2**20} MiB a file", name)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError("not UTF-8 or UTF-16 text; save it as UTF-8", name, line) from None


def without_controls(text: str) -> str:
    """Replace invisible characters with spaces, except the joiners that scripts and emoji need."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in text)
