"""Format JSON the same way for every report."""

import json
import re

import msgspec

from setonce._fields.values import Object

# JSON allows these characters unescaped, but a terminal interprets them.
_CONTROLS = "[\x80-\x9f\u2028-\u202e\u2066-\u2069]"


def json_text(document: Object) -> str:
    # msgspec would reject a file name that is not UTF-8, and the json module indents slowly.
    compact = json.dumps(document, ensure_ascii=False, default=msgspec.to_builtins)
    text = msgspec.json.format(compact.encode(errors="replace")).decode()
    if not text.isascii():
        text = re.sub(_CONTROLS, lambda found: f"\\u{ord(found[0]):04x}", text)
    return f"{text}\n"
