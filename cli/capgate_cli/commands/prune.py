from datetime import UTC, datetime

import click

from capgate.store.pruning import Pruned, prune
from capgate.store.state import open_migrated
from capgate.text import counted
from capgate_cli import options
from capgate_cli.running import run


@click.command("prune")
@options.database_option()
@click.option(
    "--before",
    type=options.moment,
    required=True,
    metavar="DATE",
    help="A date, a timestamp, or an age such as 90d. Times are UTC.",
)
def command(database: str, before: datetime) -> None:
    """Remove older audit rows, with their execution log and history, and older stored results.

    Calls that are still open stay. So do idempotency keys: an old retry never writes again.
    """
    if before > datetime.now(UTC):
        click.echo("That time has not come yet, so every finished call is removed.", err=True)

    async def remove() -> Pruned:
        async with open_migrated(database) as opened:
            return await prune(opened, before)

    pruned = run(remove())
    click.echo(f"Removed {counted(pruned.audit_rows, 'audit row')} and {counted(pruned.results, 'stored result')}.")
