import sqlite3
from contextlib import closing
from datetime import timedelta
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from capgate.compiler.project import compile_project
from capgate.policy.identity import Identity
from capgate.runtime.service import open_service
from capgate.snapshot.snapshot import Snapshot
from capgate.store import tokens
from capgate.store.migrations import migrate
from capgate_cli.output import echo_json
from capgate_cli.running import run, stop_signal
from capgate_cli.story import tell_story
from capgate_server.serving import serving
from capgate_server.settings import Settings


@click.command("demo")
@click.option("--yes", is_flag=True, help="Accept the demo's prompt without asking.")
@click.option("--serve", "keep_serving", is_flag=True, help="Then keep the shop running, for your own MCP host.")
def command(yes: bool, keep_serving: bool) -> None:
    """Serve a sample shop from a temporary folder, and use it as an agent would, with a real MCP client."""
    script = Path(str(files("capgate_sample") / "shop.sql"))
    with TemporaryDirectory(prefix="capgate-demo-") as folder:
        path = Path(folder) / "shop.db"
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(script.read_text(encoding="utf-8"))
        run(_demo(compile_project(script.parent), f"sqlite:///{path}", yes, keep_serving))


async def _demo(snapshot: Snapshot, database: str, yes: bool, keep_serving: bool) -> None:
    await migrate(database)

    async with (
        open_service(snapshot, database) as service,
        serving(service, Settings(port=0)) as url,
    ):
        now, alice = service.clock(), Identity(client="support-agent", user="alice")
        token = await service.database.write(
            lambda session: tokens.issue(session, alice, now, now + timedelta(hours=12))
        )
        await tell_story(url, token, service.database, accept=yes)
        if keep_serving:
            stop = stop_signal()
            click.echo("\nThe shop keeps running until Ctrl-C. Give your MCP host this configuration:")
            echo_json(
                {
                    "mcpServers": {
                        "capgate": {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
                    }
                }
            )
            click.echo(f"Watch what it does with: capgate audit --database {database}")
            await stop.wait()
