import sys
from typing import Any

import click

from capgate.snapshot.collector import collect_seldom
from capgate.store.audit import OUTCOMES
from capgate.store.audit_search import AuditFilter, audit_batches
from capgate.store.state import open_migrated
from capgate_cli import options
from capgate_cli.audit_formats import WRITERS
from capgate_cli.output import note
from capgate_cli.running import run


def record_id(text: str) -> str:
    try:
        text.encode()
    except UnicodeEncodeError:
        raise ValueError("expected UTF-8 text") from None
    return text


@click.command("audit")
@options.database_option()
@click.option("--user", type=options.name)
@click.option("--client", type=options.name)
@click.option("--capability", type=options.name, metavar="CODE")
@click.option("--object", type=options.name, help="Calls aimed at this object, or that wrote one of its rows.")
@click.option("--record", type=record_id, metavar="ID", help="Calls aimed at this record, or that wrote it.")
@click.option(
    "--outcome",
    type=click.Choice([str(each) for each in OUTCOMES], case_sensitive=False),
    metavar="CODE",
    help="SUCCESS, an error code, AWAITING_CONFIRMATION, EXECUTION_PENDING or ABANDONED.",
)
@click.option("--since", type=options.moment, help="A date, a timestamp, or an age such as 2h. Times are UTC.")
@click.option("--last", type=click.IntRange(1, 2**31), metavar="N", help="Only the latest N calls.")
@options.format_option(*WRITERS)
def command(database: str, last: int | None, output_format: str, **filters: Any) -> None:
    """Show every invoke and read, oldest first: who, what, the outcome, and the rows that it wrote.

    Values appear only for the fields in an Object's `history`.
    """

    async def show() -> None:
        wanted = AuditFilter(**filters)
        async with open_migrated(database) as opened:
            await WRITERS[output_format](audit_batches(opened, wanted, last))
            if wanted.record is not None and not [each async for each in audit_batches(opened, wanted, 1)]:
                note("no call matches; a record ID is kept as results spell it, such as `7` for `07`")

    collect_seldom()
    run(show())
    sys.stdout.flush()  # Here click handles a closed pipe; at exit, Python would complain of it.
