"""For commands that work with or without a database, where a variable left in the shell changes what they do."""

import click
from click.core import ParameterSource

from capgate_cli.options import F, database_option
from capgate_cli.output import note


def optional_database(command: F) -> F:
    without = click.option("--no-database", is_flag=True, help="Ignore CAPGATE_DATABASE.")
    return database_option(required=False)(without(command))


def is_from_environment() -> bool:
    return click.get_current_context().get_parameter_source("database") is ParameterSource.ENVIRONMENT


def chosen_database(url: str | None, no_database: bool) -> str | None:
    if url is None:
        return None
    if not is_from_environment():
        if no_database:
            raise click.UsageError("give only one of --database and --no-database")
        return url
    if no_database:
        return None
    note("reading the database in CAPGATE_DATABASE; --no-database leaves it out")
    return url
