"""A limit on a request's line, headers and trailers, which anyone may send. httptools keeps any size."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 64 << 10


class LimitedHeads(HttpToolsProtocol):
    _unfinished_bytes: int | None = 0
    """Read since the parser last finished a head or a piece of body; None if it did so in this very read."""

    def on_headers_complete(self) -> None:
        self._unfinished_bytes = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unfinished_bytes = None
        super().on_body(body)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._unfinished_bytes = 0 if self._unfinished_bytes is None else self._unfinished_bytes + len(data)
        if self._unfinished_bytes > MAX_HEAD_BYTES:
            self.send_400_response("The request's headers are too large.")
