"""Read the ConfigMaps and Secrets that hold a unit's variables or values."""

import base64

from setonce._kube.objects import Manifest
from setonce._sources.discovery.fields import as_text, map_at

CIPHERTEXT = "ENC[AES256_GCM,"


def entries_of(holder: Manifest) -> dict[str, str | None]:
    """Map each key to its text, or to None if we cannot read the text."""
    data = {key: as_text(value) for key, value in map_at(holder.content, "data").items()}
    if holder.kind == "Secret":
        data = {key: _decoded(text) for key, text in data.items()}
        data |= {k: as_text(value) for k, value in map_at(holder.content, "stringData").items()}
    return {key: None if text.startswith(CIPHERTEXT) else text for key, text in data.items()}


def _decoded(text: str) -> str:
    try:
        return base64.b64decode("".join(text.split()), validate=True).decode()
    except ValueError:
        return CIPHERTEXT
