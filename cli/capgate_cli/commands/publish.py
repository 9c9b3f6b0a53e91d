from pathlib import Path

import click

from capgate.compiler.project import check_project
from capgate.compiler.publishing import publish
from capgate_cli.diagnostics import refusing_errors
from capgate_cli.tracking import working_on_project


@click.command("publish")
@click.argument("codes", nargs=-1, metavar="[CODE]...")
@click.option("--allow-widen", is_flag=True, help="Publish even if FOLLOW_MAJOR clients may get more than before.")
def command(codes: tuple[str, ...], allow_widen: bool) -> None:
    """Record drafts in capgate.lock, after which what they do cannot change.

    Each CODE is a capability's code, or CODE@VERSION. Without any, every draft is published.
    """
    with refusing_errors("nothing was published"), working_on_project("Publishing"):
        published = publish(check_project(Path(), drafts=True), codes, allow_widen=allow_widen)
    click.echo("\n".join(f"Published {reference}" for reference in published) or "There are no drafts to publish.")
