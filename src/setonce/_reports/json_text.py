"""JSON as every report prints it."""

import json
import re

import msgspec

from setonce._fields.values import Object

# JSON allows these as they are, but a terminal acts on them.
_CONTROLS = "[\x80-\x9f\u2028-\u202e\u2066-\u2069]"


def json_text(document: Object) -> str:
    # msgspec would refuse a file name that is not UTF-8, and json is slow to indent.
    compact = json.dumps(document, ensure_ascii=False, default=msgspec.to_builtins)
    text = msgspec.json.format(compact.encode(errors="replace")).decode()
    if not text.isascii():
        text = re.sub(_CONTROLS, lambda found: f"\\u{ord(found[0]):04x}", text)
    return f"{text}\n"
