from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import click

from capgate.compiler.project import Project, check_project
from capgate.review.linting.guessing import check_guessing
from capgate.review.linting.references import ForeignKeys, check_references
from capgate.review.linting.usage import check_usage
from capgate.review.testing.checking import check_tests
from capgate.text import counted
from capgate_cli import lint_formats
from capgate_cli.diagnostics import echo_diagnostics
from capgate_cli.optional_database import chosen_database, optional_database
from capgate_cli.options import format_option
from capgate_cli.output import echo_json
from capgate_cli.tracking import track_tables, working_on_project


@click.command("lint")
@optional_database
@format_option("text", "json", "sarif", "github")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def command(database: str | None, no_database: bool, output_format: str, strict: bool) -> None:
    """Show every error and warning in the project, drafts included. Only errors fail, unless --strict.

    With a database, also show where the Objects and its tables have drifted apart. The database is only read.
    """
    url = chosen_database(database, no_database)
    with working_on_project("Checking the manifests"):
        project = check_project(Path())
        check_usage(project, datetime.now(UTC))
        check_guessing(project)
        check_tests(project)
    check_references(project, {} if url is None else _check_database(project, url))

    diagnostics = project.report.diagnostics
    counts = Counter(each.severity for each in diagnostics)
    if output_format == "json":
        echo_json(lint_formats.as_json(diagnostics))
    elif output_format == "sarif":
        echo_json(lint_formats.as_sarif(diagnostics, lint_formats.folder_in_repository(project.root)))
    else:
        if output_format == "github":
            folder = lint_formats.folder_in_repository(project.root)
            for each in diagnostics:
                click.echo(lint_formats.as_github(each, folder))
        else:
            echo_diagnostics(diagnostics)
        checked = counted(len(project.capability_docs), "capability", "capabilities")
        checked += "" if url is None else f" and {counted(len(project.objects), 'table')}"
        click.echo(f"{checked}: {counted(counts['error'], 'error')}, {counted(counts['warning'], 'warning')}.")
    if counts["error"] or (strict and counts["warning"]):
        raise click.exceptions.Exit(1)


def _check_database(project: Project, url: str) -> ForeignKeys:
    # Imported here, because SQLAlchemy takes longer to load than the whole of a plain `lint` takes to run.
    from capgate.review.linting.drift import check_database
    from capgate_cli.running import run

    return run(check_database(project, url, track_tables))
