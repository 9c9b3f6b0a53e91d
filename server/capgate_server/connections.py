"""What we add to uvicorn's handling of one HTTP connection."""

import asyncio
from typing import Any, cast

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 << 10
"""For a request's line, headers and trailers, which anyone may send. httptools keeps any size."""

ARRIVED_WHOLE = "capgate.arrived_whole"
"""A key of the ASGI scope, set once the last byte of the request is here."""


class _GatheredWrites:
    """Sends what was written in one turn of the event loop at once. uvicorn writes a head and its body apart."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._call_soon = asyncio.get_running_loop().call_soon
        self._unsent: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._unsent:
            self._call_soon(self.flush)
        self._unsent.append(data)

    def close(self) -> None:
        self.flush()
        self._transport.close()

    def flush(self) -> None:
        unsent, self._unsent = self._unsent, []
        if unsent and not self.is_closing():
            self._transport.write(b"".join(unsent))


class Connection(HttpToolsProtocol):
    _unfinished_bytes: int | None = 0
    """Read since the parser last finished a head or a piece of body; None if it did so in this very read."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._writes = _GatheredWrites(transport)
        self.transport = cast(asyncio.Transport, self._writes)

    def eof_received(self) -> None:
        self._writes.flush()  # The connection is closed next, and the client may still be reading.
        super().eof_received()

    def on_headers_complete(self) -> None:
        self._unfinished_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished_bytes = None
        super().on_body(body)

    def on_message_complete(self) -> None:
        cast(dict[str, Any], self.scope)[ARRIVED_WHOLE] = True
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._unfinished_bytes = 0 if self._unfinished_bytes is None else self._unfinished_bytes + len(data)
        if self._unfinished_bytes > MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are too large.")
