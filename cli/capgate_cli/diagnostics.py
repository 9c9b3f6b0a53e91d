"""Printing the compiler's diagnostics."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from capgate.compiler.diagnostics import CompileError, Diagnostic
from capgate.text import counted

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


def echo_diagnostics(diagnostics: Sequence[Diagnostic], *, err: bool = False) -> None:
    for diagnostic in diagnostics:
        label, _, rest = str(diagnostic).partition(":")
        headline, _, excerpt = rest.partition("\n")
        styled = click.style(label, fg=_COLOURS[diagnostic.severity], bold=True) + click.style(
            f":{headline}", bold=True
        )
        click.echo(f"{styled}\n{excerpt}\n", err=err)


@contextmanager
def refusing_errors(consequence: str) -> Iterator[None]:
    """Show a CompileError's diagnostics, and exit with status 1."""
    try:
        yield
    except CompileError as error:
        echo_diagnostics(error.diagnostics, err=True)
        click.echo(f"{counted(len(error.diagnostics), 'error')}; {consequence}.", err=True)
        raise click.exceptions.Exit(1) from None
