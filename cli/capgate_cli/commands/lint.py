from dataclasses import asdict
from pathlib import Path

import click

from capgate.compiler.project import check_project
from capgate.text import counted
from capgate.values.fields import camel_case
from capgate_cli.diagnostics import echo_diagnostics
from capgate_cli.options import format_option
from capgate_cli.output import echo_json


@click.command("lint")
@format_option("text", "json")
def command(output_format: str) -> None:
    """Show every error and warning in the project, drafts included. Only errors fail."""
    project = check_project(Path())
    diagnostics = project.report.diagnostics
    errors = sum(each.severity == "error" for each in diagnostics)
    if output_format == "json":
        echo_json([{camel_case(key): value for key, value in asdict(each).items()} for each in diagnostics])
    else:
        echo_diagnostics(diagnostics)
        checked = counted(len(project.capability_docs), "capability", "capabilities")
        click.echo(f"{checked}: {counted(errors, 'error')}, {counted(len(diagnostics) - errors, 'warning')}.")
    if errors:
        raise click.exceptions.Exit(1)
