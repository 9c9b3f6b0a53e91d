import logging
from pathlib import Path
from urllib.parse import urlsplit

import click

from capgate.runtime.logs import log_event
from capgate.runtime.service import open_service
from capgate.snapshot.snapshot import Snapshot, load_snapshot
from capgate_cli.options import database_option, snapshot_option
from capgate_cli.running import run, until_stopped
from capgate_server.logs import log_to_stderr
from capgate_server.serving import serving
from capgate_server.settings import Settings


def url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.username or parts.query or parts.fragment:
        raise ValueError("expected a URL such as https://hub.example.com/mcp")
    return text


@click.command("serve", context_settings={"auto_envvar_prefix": "CAPGATE", "show_default": True})
@database_option()
@snapshot_option("The snapshot to serve.")
@click.option("--host", default=Settings.host, show_envvar=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=Settings.port, show_envvar=True, help="0 picks a free one."
)
@click.option("--public-url", type=url, show_envvar=True, help="The URL that clients use, behind a proxy.")
@click.option("--ping-only", is_flag=True, show_envvar=True, help="Switch off everything but ping and identity.")
def command(database: str, snapshot_path: Path, host: str, port: int, public_url: str | None, ping_only: bool) -> None:
    """Serve the snapshot over MCP at /mcp, until Ctrl-C or SIGTERM. Logs go to standard error, as JSON lines."""
    settings = Settings(host=host, port=port, public_url=public_url, ping_only=ping_only)
    log_to_stderr()
    run(_serve(load_snapshot(snapshot_path), database, settings))


async def _serve(snapshot: Snapshot, database: str, settings: Settings) -> None:
    async with (
        open_service(snapshot, database, identity_only=settings.ping_only) as service,
        serving(service, settings) as address,
    ):
        log_event("serving", level=logging.INFO, url=address, snapshot=snapshot.digest)
        click.echo(f"Serving {address}")
        await until_stopped()
