from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

import click

from capgate.compiler.project import check_project
from capgate.review.access.survey import survey
from capgate.text import counted, listed, suggestion, ticked
from capgate_cli.access_formats import access_as_json, echo_access
from capgate_cli.diagnostics import refusing_errors
from capgate_cli.options import format_option
from capgate_cli.output import echo_json, note
from capgate_cli.tracking import working_on_project


@click.command("access")
@click.option("--user", metavar="USER", help="Only this user of the directory.")
@click.option("--client", metavar="CLIENT", help="Only through this client.")
@click.option("--object", "object_name", metavar="OBJECT", help="Only this object, such as shop/order.")
@click.option("--field", metavar="FIELD", help="Only this field, such as phone or shop/order.phone.")
@click.option("--drafts", is_flag=True, help="Count drafts as published.")
@format_option("text", "json")
def command(
    user: str | None, client: str | None, object_name: str | None, field: str | None, drafts: bool, output_format: str
) -> None:
    """Show who can read or write which field, through which client and capability, and on what conditions."""
    with refusing_errors("access cannot be worked out"), working_on_project("Compiling"):
        project = check_project(Path(), drafts=drafts)
        snapshot = project.snapshot()
    content = snapshot.content
    if field and object_name is None and "." in field and field.partition(".")[0] in content.objects:
        object_name, _, field = field.partition(".")
    _require_known("user", user, content.users)
    _require_known("client", client, content.clients)
    _require_known("object", object_name, content.objects)
    models = [model for name, model in content.objects.items() if object_name in (None, name)]
    _require_known("field", field, {name for model in models for name in model.fields})
    if not drafts and (left_out := project.drafts):
        note(f"{counted(len(left_out), 'draft')} left out, with any grants: {listed(left_out)}; --drafts counts them")

    with working_on_project("Working out access"):
        rows = survey(snapshot, datetime.now(UTC), user=user, client=client, object_name=object_name, field=field)
    if output_format == "json":
        echo_json(access_as_json(rows))
    else:
        echo_access(rows)


def _require_known(noun: str, name: str | None, known: Collection[str]) -> None:
    if name is not None and name not in known:
        message = "; ".join(filter(None, [f"there is no {noun} {ticked(name)}", suggestion(name, known)]))
        raise click.BadParameter(message, param_hint=f"--{noun}")
