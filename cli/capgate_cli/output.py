"""Printing results. Whatever came from a file, an agent or a database is escaped first."""

import json
from collections.abc import Iterable, Sequence

import click

from capgate.text import printable


def echo_json(value: object) -> None:
    click.echo("\n".join(map(printable, json.dumps(value, indent=2, ensure_ascii=False).split("\n"))))


def echo_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [["-" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(headings, *cells, strict=True)]
    for row in (headings, *cells):
        line = "  ".join(map(str.ljust, row, widths)).rstrip()
        click.secho(line, bold=row is headings)


def note(message: str, *, label: str = "note") -> None:
    click.echo(f"{click.style(label + ':', fg='yellow', bold=True)} {message}", err=True)
