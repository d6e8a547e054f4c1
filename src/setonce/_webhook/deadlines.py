"""Close a connection whose request does not arrive. uvicorn times only an idle one."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# The API server gives a webhook no longer than this to answer, let alone to receive a request.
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
        # Closing politely would wait for the silent peer's half of the TLS farewell.
        self._deadline = self._deadline or self.loop.call_later(
            REQUEST_SECONDS, self.transport.abort
        )

    def _stop_the_clock(self) -> None:
        if self._deadline:
            self._deadline.cancel()
            self._deadline = None
