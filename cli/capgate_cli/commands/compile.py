from pathlib import Path

import click

from capgate.compiler.project import check_project
from capgate.text import counted, listed
from capgate_cli.diagnostics import refusing_errors
from capgate_cli.options import DEFAULT_SNAPSHOT
from capgate_cli.output import note
from capgate_cli.tracking import working_on_project


@click.command("compile")
@click.option(
    "-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default=DEFAULT_SNAPSHOT, show_default=True
)
def command(output: Path) -> None:
    """Write the snapshot of everything that is published."""
    with refusing_errors("no snapshot was written"), working_on_project("Compiling"):
        project = check_project(Path())
        snapshot = project.snapshot()
    if drafts := project.drafts:
        note(f"{counted(len(drafts), 'draft')} left out, with any grants: {listed(drafts, 3)}; run `capgate publish`")
    snapshot.write(output)
    count = counted(len(snapshot.content.capabilities), "capability", "capabilities")
    click.echo(f"Wrote {output}: {count}, {snapshot.digest}")
