import click

from capgate.review.editor_schema import editor_schema
from capgate_cli.output import echo_json


@click.command("schema")
def command() -> None:
    """Print the manifests' JSON Schema, for completion and checks in an editor.

    \b
      capgate schema > capgate.schema.json
    """
    echo_json(editor_schema())
