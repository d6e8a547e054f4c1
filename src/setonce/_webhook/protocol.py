"""The parts of AdmissionReview v1 that a validating webhook needs."""

from typing import Literal

import msgspec

from setonce._fields.values import Object

_API_VERSION = "admission.k8s.io/v1"


class GroupVersionKind(msgspec.Struct, frozen=True):
    version: str
    kind: str
    group: str = ""


class GroupVersionResource(msgspec.Struct, frozen=True):
    version: str
    plural: str = msgspec.field(name="resource")
    group: str = ""

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".removeprefix("/")


class User(msgspec.Struct, frozen=True):
    username: str = ""
    uid: str = ""
    groups: list[str] | None = None
    extra: dict[str, list[str]] | None = None


class AdmissionRequest(msgspec.Struct, frozen=True, rename="camel"):
    uid: str
    kind: GroupVersionKind
    resource: GroupVersionResource
    operation: Literal["CREATE", "UPDATE", "DELETE", "CONNECT"]
    sub_resource: str = ""
    namespace: str = ""
    name: str = ""
    user_info: User = User()
    new: Object | None = msgspec.field(default=None, name="object")
    old: Object | None = msgspec.field(default=None, name="oldObject")
    dry_run: bool = False

    def __post_init__(self) -> None:
        if self.operation in ("CREATE", "UPDATE") and self.new is None:
            raise ValueError(f"{self.operation} needs an object")
        if self.operation == "UPDATE" and self.old is None:
            raise ValueError("UPDATE needs an oldObject")


class AdmissionResponse(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    uid: str
    allowed: bool
    status: Object | None = None
    warnings: list[str] = []
    audit_annotations: dict[str, str] = {}


class _Review(msgspec.Struct, rename="camel"):
    api_version: Literal["admission.k8s.io/v1"]
    kind: Literal["AdmissionReview"]
    request: AdmissionRequest


_decoder = msgspec.json.Decoder(_Review)


def decode_request(body: bytes) -> AdmissionRequest:
    """Return the request in an AdmissionReview. Raise ValueError if the review is malformed."""
    return _decoder.decode(body).request


def encode_response(response: AdmissionResponse) -> bytes:
    review = {"apiVersion": _API_VERSION, "kind": "AdmissionReview", "response": response}
    return msgspec.json.encode(review)
