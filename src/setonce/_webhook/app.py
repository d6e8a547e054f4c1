"""The webhook's HTTP endpoints, as an ASGI application."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import Any, TypeAlias

from setonce._webhook.answering import ReviewOutcome
from setonce._webhook.metrics import Metrics
from setonce._webhook.protocol import decode_request, encode_response
from setonce._webhook.review import Reviewer
from setonce._webhook.settings import REVIEW_PATH

MAX_BODY_BYTES = 8 * 2**20
"""A review holds two objects, and the API server accepts none that is larger than 3 MiB."""
_BODY_SECONDS = 10
# Below this size a review takes less time than handing it to a thread.
_INLINE_BYTES = 64 * 2**10
_TEXT = b"text/plain; charset=utf-8"

_Message: TypeAlias = dict[str, Any]
_Receive: TypeAlias = Callable[[], Awaitable[_Message]]
_Send: TypeAlias = Callable[[_Message], Awaitable[None]]


class _BadRequestError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class App:
    def __init__(self, reviewer: Reviewer, metrics: Metrics) -> None:
        self.ready = False
        self.reviewer = reviewer
        self._metrics = metrics

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        try:
            if scope["path"].endswith(REVIEW_PATH):
                answer = await self._review(await _read_body(scope, receive))
                await _respond(send, HTTPStatus.OK, answer, b"application/json")
            else:
                status, text = self._report(scope["path"])
                await _respond(send, status, text.encode())
        except _BadRequestError as error:
            self._metrics.count("bad_requests", status=str(error.status.value))
            unread = error.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE
            await _respond(send, error.status, f"{error}\n".encode(), more=unread)
            if unread:
                await _discard_body(receive, send)

    def _report(self, path: str) -> tuple[HTTPStatus, str]:
        if path == "/metrics":
            return HTTPStatus.OK, self._metrics.render()
        if path == "/readyz" and not self.ready:
            return HTTPStatus.SERVICE_UNAVAILABLE, "not ready\n"
        if path in ("/healthz", "/readyz"):
            return HTTPStatus.OK, "ok\n"
        known = f"{REVIEW_PATH}, /healthz, /readyz and /metrics"
        raise _BadRequestError(HTTPStatus.NOT_FOUND, f"unknown path; use one of {known}")

    async def _review(self, body: bytes) -> bytes:
        started = time.perf_counter()
        try:
            outcome = await self._judge(body)
        except RecursionError:
            raise _BadRequestError(
                HTTPStatus.BAD_REQUEST, "the body is nested too deeply"
            ) from None
        for name, labels in outcome.counts:
            self._metrics.count(name, **labels)
        self._metrics.time_review(time.perf_counter() - started)
        return encode_response(outcome.response)

    async def _judge(self, body: bytes) -> ReviewOutcome:
        try:
            request = decode_request(body)
        except ValueError as error:
            reason = f"the body is not an AdmissionReview of admission.k8s.io/v1: {error}"
            raise _BadRequestError(HTTPStatus.BAD_REQUEST, reason) from None
        outcome = self.reviewer.review_locally(request) if len(body) <= _INLINE_BYTES else None
        return outcome or await asyncio.to_thread(self.reviewer.review, request)


async def _read_body(scope: _Message, receive: _Receive) -> bytes:
    if scope["method"] != "POST":
        raise _BadRequestError(HTTPStatus.METHOD_NOT_ALLOWED, "POST an AdmissionReview here")
    declared = int(dict(scope["headers"]).get(b"content-length", 0))
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_SECONDS):
            while max(declared, len(body)) <= MAX_BODY_BYTES:
                message = await receive()
                body += message.get("body", b"")
                if not message.get("more_body") and len(body) <= MAX_BODY_BYTES:
                    return bytes(body)
    except TimeoutError:
        reason = f"the body did not arrive within {_BODY_SECONDS} s"
        raise _BadRequestError(HTTPStatus.REQUEST_TIMEOUT, reason) from None
    reason = f"the body is over the limit of {MAX_BODY_BYTES // 2**20} MiB"
    raise _BadRequestError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, reason)


async def _respond(
    send: _Send, status: HTTPStatus, body: bytes, media_type: bytes = _TEXT, more: bool = False
) -> None:
    headers = [(b"content-type", media_type), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": status.value, "headers": headers})
    await send({"type": "http.response.body", "body": body, "more_body": more})


async def _discard_body(receive: _Receive, send: _Send) -> None:
    """Read the rest of the request. Otherwise the client would see a reset, not the response."""
    with contextlib.suppress(TimeoutError):
        while (await asyncio.wait_for(receive(), timeout=1)).get("more_body"):
            pass
    await send({"type": "http.response.body"})
