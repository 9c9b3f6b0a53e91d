import click

from capgate.store.migrations import migrate
from capgate_cli.options import database_option
from capgate_cli.running import run


@click.command("migrate")
@database_option()
def command(database: str) -> None:
    """Create or upgrade the capgate_* tables. Your own tables are not touched."""
    click.echo("Migrated capgate's tables." if run(migrate(database)) else "capgate's tables are up to date.")
