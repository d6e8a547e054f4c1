"""The Kubernetes releases that the model has been compared with."""

import re

from setonce._errors import InputError
from setonce._fields.values import to_json

OLDEST_MINOR = 30
NEWEST_MINOR = 34


def parse_minor(version: str, oldest: int = OLDEST_MINOR) -> int:
    """The 34 of `1.34` or `v1.34.3-eks-1`. It may be later than `NEWEST_MINOR`."""
    match = re.fullmatch(r"v?1\.([0-9]{1,4})(?:[.+-].*)?", version.strip())
    if match is None:
        raise InputError(f"{to_json(version)} is not a Kubernetes version such as 1.{NEWEST_MINOR}")
    if int(match[1]) < oldest:
        raise InputError(f"Kubernetes {version} is too old; the oldest supported is 1.{oldest}")
    return int(match[1])
