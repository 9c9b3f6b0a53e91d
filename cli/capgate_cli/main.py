"""The command group. Exit status 0 is success, 1 a finding or failure, and 2 wrong usage."""

import io
import os
import sys
from importlib import import_module
from typing import Any

import click

from capgate.errors import CapgateError
from capgate.text import printable

# The summaries are here so that `capgate --help` imports no command.
COMMANDS = {
    "demo": "Walk through a confirmed write on a sample shop.",
    "init": "Start a project, from a database if you have one.",
    "lint": "Show every error and warning in the project.",
    "test": "Run the project's Test documents.",
    "explain": "Show why a caller can or cannot do something.",
    "access": "Show who can read or write which field.",
    "diff": "Show what a change does to access.",
    "schema": "Print the manifests' JSON Schema, for editors.",
    "publish": "Add draft capability versions to the lock.",
    "compile": "Write the snapshot that a server runs.",
    "migrate": "Create or upgrade capgate's own tables.",
    "serve": "Run the MCP server.",
    "token": "Issue and list built-in bearer tokens.",
    "revoke": "Switch something off at once, with no deploy.",
    "restore": "Switch back on what was revoked.",
    "audit": "Show who did what.",
    "prune": "Remove old audit rows and stored results.",
    "call": "Call a tool as a terminal MCP client.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            raise click.NoSuchCommand(cmd_name, possibilities=list(COMMANDS), ctx=ctx)
        command: click.Command = import_module(f"capgate_cli.commands.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CapgateError as error:
            message = "\n".join(map(printable, str(error).split("\n")))
            click.echo(f"{click.style('error:', fg='red', bold=True)} {message}", err=True)
            ctx.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "-C", "project", type=click.Path(exists=True, file_okay=False), metavar="PROJECT", help="Run as if started there."
)
@click.version_option(package_name="capgate", message="capgate %(version)s")
def main(project: str | None) -> None:
    """Let AI agents change business data: authorised, confirmed by a person, applied exactly once and audited."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if project:
        os.chdir(project)
