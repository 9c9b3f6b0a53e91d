import re
import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from capgate.errors import SetupError
from capgate.review.starting.layout import create_files, existing_project, new_access_file, table_files
from capgate.review.starting.naming import snake_case
from capgate.review.starting.starter_files import (
    EXAMPLE_CLIENT,
    EXAMPLE_USER,
    example_table,
    starter_files,
)
from capgate.review.starting.survey import Survey, survey_database
from capgate.review.starting.table_file import TableFile
from capgate.text import counted, listed, printable, ticked
from capgate_cli import options
from capgate_cli.diagnostics import refusing_errors
from capgate_cli.optional_database import chosen_database, is_from_environment, optional_database
from capgate_cli.running import run
from capgate_cli.tracking import track_tables


def suite_name(text: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9_]{0,47}", text):
        raise ValueError("use up to 48 lower-case letters, digits and `_`, starting with a letter")
    return text


@click.command("init")
@optional_database
@click.option("--table", "tables", multiple=True, metavar="TABLE", help="Only this table. May be repeated.")
@click.option("--schema", metavar="NAME", help="The schema to read, if not the connection's default.")
@click.option("--suite", type=suite_name, help="The first part of each name. By default, the schema's or database's.")
@click.option(
    "--tenant",
    type=options.name,
    default="main",
    show_default=True,
    help="The tenant of the tables that have no tenant column, and of the example user.",
)
def command(
    database: str | None, no_database: bool, tables: tuple[str, ...], schema: str | None, suite: str | None, tenant: str
) -> None:
    """Start a project in this folder, or add tables to the one that is here.

    With a database, each table gets a file with an Object, a draft read and a draft update. Nothing is granted, no
    file is overwritten, and the database is only read.
    """
    url, root = chosen_database(database, no_database), Path()
    if url is None and (tables or schema or suite):
        raise click.UsageError("--table, --schema and --suite need --database")
    with refusing_errors("nothing was written"):
        project = existing_project(root)
    if url is None:
        if project:
            raise SetupError("there is already a project here; to add tables to it, give --database")
        _echo_list("Wrote", create_files(root, starter_files(None, tenant)))
        _echo_list("Next", ["capgate init --database sqlite:///shop.db  # or uncomment the examples", "capgate lint"])
        return

    survey = run(survey_database(url, schema, tables, project.objects.values() if project else (), track_tables))
    files = table_files(root, project, survey, suite, tenant)
    example = example_table(files)
    texts = {each.path: each.text() for each in files}
    access_file = example and new_access_file(root, project, example)
    created = create_files(root, texts | (starter_files(example, tenant, access_file) if access_file else {}))
    _echo_outcome(survey, files, created)
    if not files:
        raise SetupError("no table was left to model, so nothing was written")
    if example and access_file and access_file in created:
        _echo_first_call(url, example, access_file)
    else:
        _echo_list("Next", ["Review the new files, then grant the drafts that you keep and `capgate publish` them."])


def _echo_list(heading: str, lines: Sequence[str]) -> None:
    if lines:
        click.secho(f"{heading}:", bold=True)
        click.echo("".join(f"  {printable(line)}\n" for line in lines))


def _aligned(rows: Sequence[tuple[str, str]]) -> list[str]:
    width = max((len(left) for left, right in rows if right), default=0)
    return [f"{left.ljust(width)}  {right}".rstrip() for left, right in rows]


def _echo_outcome(survey: Survey, files: Sequence[TableFile], created: Sequence[str]) -> None:
    drafts = sum(len(each.actions) for each in files)
    _echo_list(f"Wrote {counted(len(files), 'Object')} and {counted(drafts, 'draft')}, and granted nothing", created)
    tables = {each.object: each.proposal.table.name for each in files}
    renamed = [f"{ticked(table)} became {name}" for name, table in tables.items() if not snake_case(table).isascii()]
    _echo_list("Renamed, since an object's name takes only Latin letters", renamed)
    _echo_list(
        "Guessed from names, to review", _aligned([(each.object, text) for each in files if (text := _guesses(each))])
    )
    left_out = [f"{ticked(table)}: {reason}" for table, reason in survey.skipped.items()]
    for each in files:
        proposal, table = each.proposal, ticked(each.proposal.table.name)
        left_out += [f"column {ticked(name)} of {table}: {reason}" for name, reason in proposal.left_out.items()]
        if each.shared_with:
            left_out.append(f"drafts for {table}: it has no tenant column, yet refers to {ticked(each.shared_with)}")
        elif proposal.write_problem:
            left_out.append(f"an update of {table}: {proposal.write_problem}")
    _echo_list("Left out", left_out)


def _guesses(file: TableFile) -> str:
    guesses = [f"{purpose} {ticked(column)}" for purpose, column in file.proposal.managed.items()]
    if sensitive := [field.column for field in file.proposal.fields.values() if field.sensitive]:
        guesses.append(f"sensitive {listed(sensitive, 6)}")
    return "; ".join(guesses)


def _export(url: str) -> str:
    """Any URL but SQLite's may hold a password."""
    return f"export CAPGATE_DATABASE={shlex.quote(url) if url.startswith('sqlite') else 'URL'}"


def _echo_first_call(url: str, example: TableFile, access_file: str) -> None:
    owners = [purpose for purpose in ("tenant", "org") if purpose in example.proposal.managed]
    edit = f"# uncomment the example{''.join(f'; set a real {owner}' for owner in owners)}"
    token = f"capgate token issue --client {EXAMPLE_CLIENT} --user {EXAMPLE_USER}"
    steps = [
        *([] if is_from_environment() else [(_export(url), "")]),
        (f"$EDITOR {access_file}", edit),
        ("capgate lint", ""),
        (f"capgate publish {' '.join(map(example.code, example.actions))}", ""),
        ("capgate compile", ""),
        ("capgate migrate", "# adds the capgate_* tables"),
        ("capgate serve &", ""),
        (f"export CAPGATE_TOKEN=$({token})", ""),
        ("capgate call search", "# what this user and client may do"),
    ]
    _echo_list("Next", _aligned(steps))
