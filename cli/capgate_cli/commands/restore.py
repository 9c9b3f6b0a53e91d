import click

from capgate.errors import SetupError
from capgate.policy.identity import Revocation
from capgate.store import revocations
from capgate.store.database import Session
from capgate_cli import options
from capgate_cli.running import in_database
from capgate_cli.switches import add_kinds, described


@click.group("restore")
def command() -> None:
    """Switch back on what `capgate revoke` switched off."""


@options.database_option()
def _restore(wanted: list[Revocation], database: str) -> None:
    async def work(session: Session) -> None:
        for revocation in dict.fromkeys(wanted):
            if not await revocations.restore(session, revocation):
                what = "that token" if revocation.kind == "token" else described(revocation)
                raise SetupError(f"{what} is not revoked, and nothing was restored; see `capgate revoke list`")

    in_database(database, work, write=True)
    for revocation in wanted:
        click.echo(f"Restored {described(revocation)}")


add_kinds(command, _restore)
