from pathlib import Path

import click

from capgate.review.diff.review import review_against
from capgate_cli.diagnostics import echo_diagnostics
from capgate_cli.diff_formats import echo_review, review_as_json, review_as_markdown
from capgate_cli.options import format_option
from capgate_cli.output import echo_json
from capgate_cli.tracking import working_on_project


@click.command("diff")
@click.option(
    "--against",
    default="HEAD",
    show_default=True,
    metavar="GIT_REF",
    help="The commit to compare with. REF...HEAD is where this branch left REF.",
)
@click.option("--fail-on", type=click.Choice(["widen"]), help="Exit with status 1 if anyone may get more access.")
@format_option("text", "markdown", "json")
def command(against: str, fail_on: str | None, output_format: str) -> None:
    """Show what the working tree changes in access, compared with a commit.

    A changed or missing entry of capgate.lock always fails, and so does a tree that does not compile.
    """
    with working_on_project("Comparing"):
        review = review_against(Path(), against)
    echo_diagnostics(review.errors, err=True)
    if output_format == "json":
        echo_json(review_as_json(review))
    elif output_format == "markdown":
        click.echo(review_as_markdown(review))
    else:
        echo_review(review)
    if review.lock_faults or review.errors or (fail_on and review.widens):
        raise click.exceptions.Exit(1)
