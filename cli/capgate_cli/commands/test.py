from pathlib import Path

import click

from capgate.compiler.diagnostics import CompileError
from capgate.compiler.project import check_project
from capgate.errors import SetupError
from capgate.review.testing.checking import read_suites
from capgate.review.testing.results import Run
from capgate.review.testing.running import run_suites
from capgate.runtime.clock import system_clock
from capgate_cli import lint_formats
from capgate_cli.diagnostics import echo_diagnostics, refusing_errors
from capgate_cli.options import format_option
from capgate_cli.output import echo_json
from capgate_cli.progress import progress
from capgate_cli.running import run
from capgate_cli.tracking import working_on_project
from capgate_cli.verdicts import echo_run


@click.command("test")
@click.option("--coverage", is_flag=True, help="List each condition, and whether it was seen to hold and to fail.")
@click.option("--junit", type=click.Path(dir_okay=False, path_type=Path), help="Also write the results as JUnit XML.")
@format_option("text", "json")
def command(coverage: bool, junit: Path | None, output_format: str) -> None:
    """Run the Test documents through the real pipeline, drafts included, each case on a database of its own."""
    with working_on_project("Compiling"):
        project = check_project(Path(), drafts=True)
    of_manifests = set(project.report.diagnostics)
    suites = read_suites(project)
    with refusing_errors("no test was run"):
        try:
            project.raise_errors()
        except CompileError as error:
            # Or else CI would find no report, or the last run's.
            _write_reports(Run([], [], error.diagnostics), output_format, junit, coverage=coverage)
            raise
    echo_diagnostics([each for each in project.report.diagnostics if each not in of_manifests], err=True)
    if not suites:
        raise SetupError("there are no tests; add a document with `kind: Test` below manifests/ or policies/")

    with progress("Testing", sum(len(suite.cases) for suite in suites)) as advance:
        outcome = run(run_suites(project, suites, system_clock(), advance))
    if output_format == "text":
        echo_run(outcome, with_coverage=coverage)
    _write_reports(outcome, output_format, junit, coverage=coverage)
    if outcome.failures:
        raise click.exceptions.Exit(1)


def _write_reports(outcome: Run, output_format: str, junit: Path | None, *, coverage: bool) -> None:
    if output_format == "json":
        echo_json(outcome.to_json(with_coverage=coverage) | {"errors": lint_formats.as_json(outcome.errors)})
    if junit:
        try:
            junit.parent.mkdir(parents=True, exist_ok=True)
            junit.write_bytes(outcome.to_junit())
        except OSError as error:
            raise SetupError(f"cannot write {junit}: {error.strerror}") from None
