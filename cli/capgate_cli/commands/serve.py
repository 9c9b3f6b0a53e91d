import logging
from pathlib import Path

import click
from click.core import ParameterSource

from capgate.runtime.logs import log_event
from capgate.runtime.service import open_service
from capgate.snapshot.collector import collect_seldom
from capgate_cli import options
from capgate_cli.running import run, stop_signal
from capgate_server.logs import log_to_stderr
from capgate_server.reloading import Reloader, Source, snapshot_file
from capgate_server.serving import serving
from capgate_server.settings import Settings


def address(text: str) -> str:
    """An empty one would mean every interface."""
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("expected an address such as 127.0.0.1, 0.0.0.0 or ::1")
    return text.removeprefix("[").removesuffix("]") or text


@click.command("serve", context_settings={"auto_envvar_prefix": "CAPGATE", "show_default": True})
@options.database_option()
@options.snapshot_option("The snapshot to serve. It is loaded again whenever it changes.")
@click.option("--host", type=address, default=Settings.host, show_envvar=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 65535), default=Settings.port, show_envvar=True, help="0 picks a free one."
)
@click.option("--public-url", type=options.http_url, show_envvar=True, help="The URL that clients use, behind a proxy.")
@click.option(
    "--issuer",
    "issuers",
    multiple=True,
    metavar="NAME",
    envvar="CAPGATE_ISSUER",
    allow_from_autoenv=False,
    show_envvar=True,
    help="Accept the tokens of this Issuer, in place of built-in ones. Repeatable.",
)
@click.option("--built-in-tokens", is_flag=True, show_envvar=True, help="Accept built-in tokens beside an --issuer.")
@click.option("--ping-only", is_flag=True, show_envvar=True, help="Switch off everything but ping and identity.")
@click.option(
    "--dev",
    is_flag=True,
    allow_from_autoenv=False,  # A stray variable must never put drafts in production.
    help="Serve the working tree with its drafts, and reload on save. Loopback only.",
)
def command(
    database: str,
    snapshot_path: Path,
    host: str,
    port: int,
    public_url: str | None,
    issuers: tuple[str, ...],
    built_in_tokens: bool,
    ping_only: bool,
    dev: bool,
) -> None:
    """Serve the snapshot over MCP at /mcp, until Ctrl-C or SIGTERM. Logs go to standard error, as JSON lines."""
    settings = Settings(
        host=host,
        port=port,
        public_url=public_url,
        issuers=tuple(dict.fromkeys(issuers)),
        built_in_tokens=built_in_tokens,
        ping_only=ping_only,
    )
    source = _drafts(settings) if dev else snapshot_file(snapshot_path)
    log_to_stderr()
    collect_seldom()  # Before the first snapshot, which a reload must be able to free.
    run(_serve(Reloader(source), database, settings))


def _drafts(settings: Settings) -> Source:
    if not settings.is_loopback:
        raise click.UsageError("--dev runs unpublished drafts, so --host must be a loopback address")
    if settings.public_url:
        raise click.UsageError("--dev runs unpublished drafts, so it cannot have a --public-url")
    if settings.issuers:
        raise click.UsageError("--dev runs unpublished drafts, so it cannot have an --issuer")
    if click.get_current_context().get_parameter_source("snapshot_path") is ParameterSource.COMMANDLINE:
        raise click.UsageError("--dev serves the working tree, so it takes no --snapshot")
    from capgate_cli.working_tree import working_tree  # No other server imports the compiler.

    return working_tree(Path())


async def _serve(reloader: Reloader, database: str, settings: Settings) -> None:
    async with (
        open_service(reloader.load_first(), database, identity_only=settings.ping_only) as service,
        serving(service, settings, reloader) as endpoint,
    ):
        stop = stop_signal()
        log_event("serving", level=logging.INFO, url=endpoint, snapshot=service.catalog.snapshot.digest)
        click.echo(f"Serving {endpoint}")
        await stop.wait()
        log_event("stopping", level=logging.INFO)
