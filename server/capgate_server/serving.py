"""Running the application on uvicorn, inside the caller's event loop."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn

from capgate.errors import SetupError
from capgate.runtime.logs import log_event
from capgate.runtime.service import Service
from capgate.store.database import DatabaseError
from capgate_server.app import App
from capgate_server.connections import Connection
from capgate_server.reloading import Reloader
from capgate_server.settings import Settings

SWEEP_EVERY_SECONDS = 60
SECONDS_TO_FINISH_REQUESTS = 20
# Longer than a proxy keeps an idle connection, or it could send a POST on one that is being closed.
KEEP_ALIVE_SECONDS = 75


class _Uvicorn(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Whoever opened the server decides when it stops."""
        yield


@asynccontextmanager
async def serving(service: Service, settings: Settings, reloader: Reloader | None = None) -> AsyncIterator[str]:
    """Serve for as long as the context is open. Yields the URL of `/mcp`, which accepts connections already."""
    app = App(service, settings, reloader)
    config = uvicorn.Config(
        app,
        http=Connection,
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SECONDS_TO_FINISH_REQUESTS,
    )
    server = _Uvicorn(config)
    with _listen(settings) as listener:
        async with app.transport.running():
            running = asyncio.create_task(server.serve([listener]))
            chores = [asyncio.create_task(_keep_sweeping(service))]
            if settings.issuers:
                chores.append(asyncio.create_task(app.resolver.keep_keys_fresh()))
            if reloader:
                chores.append(asyncio.create_task(reloader.follow(service, settings)))
            try:
                yield f"http://{settings.url_host}:{listener.getsockname()[1]}/mcp"
            finally:
                for chore in chores:
                    chore.cancel()
                app.stopping.set()
                server.should_exit = True
                await asyncio.wait(chores)
                await running


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such host"
        where = f"{settings.url_host}:{settings.port}"
        raise SetupError(f"cannot listen on {where}: {reason}; choose another --host or --port") from None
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
