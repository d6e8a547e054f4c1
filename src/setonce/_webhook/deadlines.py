"""Closes a connection whose request is too slow to arrive. uvicorn only times out idle ones."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# The API server never waits longer than this for a webhook.
REQUEST_SECONDS = 30.0


class ImpatientProtocol(HttpToolsProtocol):
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_the_clock()

    def data_received(self, data: bytes) -> None:
        self._start_the_clock()
        super().data_received(data)

    def on_message_begin(self) -> None:
        self._start_the_clock()
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._stop_the_clock()
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_the_clock()
        super().connection_lost(exc)

    def _start_the_clock(self) -> None:
        # A normal close would wait for the silent client to finish the TLS shutdown.
        self._deadline = self._deadline or self.loop.call_later(
            REQUEST_SECONDS, self.transport.abort
        )

    def _stop_the_clock(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
