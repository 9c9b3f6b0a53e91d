"""Running the application on uvicorn, inside the caller's event loop."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from capgate.errors import SetupError
from capgate.runtime.logs import log_event
from capgate.runtime.service import Service
from capgate.store.database import DatabaseError
from capgate_server.app import App
from capgate_server.settings import Settings

SWEEP_EVERY_SECONDS = 60
SECONDS_TO_FINISH_REQUESTS = 5


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Whoever opened the server decides when it stops."""
        yield


@asynccontextmanager
async def serving(service: Service, settings: Settings) -> AsyncIterator[str]:
    """Serve for as long as the context is open. Yields the URL of `/mcp`, which accepts connections already."""
    app = App(service, settings)
    config = uvicorn.Config(
        app,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=SECONDS_TO_FINISH_REQUESTS,
    )
    server = _Uvicorn(config)
    with _listen(settings) as listener:
        async with app.transport.running():
            running = asyncio.create_task(server.serve([listener]))
            sweeping = asyncio.create_task(_keep_sweeping(service))
            try:
                yield f"http://{settings.url_host}:{listener.getsockname()[1]}/mcp"
            finally:
                sweeping.cancel()
                server.should_exit = True
                await running


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise SetupError(f"cannot listen on {settings.url_host}:{settings.port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _keep_sweeping(service: Service) -> None:
    while True:
        try:
            if closed := await service.sweep():
                log_event("audit_swept", level=logging.INFO, rows=closed)
        except DatabaseError as error:
            log_event("sweep_failed", fault=str(error))
        await asyncio.sleep(SWEEP_EVERY_SECONDS)
