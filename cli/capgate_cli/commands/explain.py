import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from capgate.compiler.project import Project, check_project
from capgate.policy.scopes import is_scope
from capgate.review.explaining.explain import Explanation, Question, explain
from capgate.review.explaining.personas import MADE_UP_USER, Persona, TenantNeeded, identity_of
from capgate.review.explaining.rows import open_rows
from capgate.runtime.clock import system_clock
from capgate.text import closest, suggestion, ticked
from capgate.values.fields import JSON_TYPES
from capgate.values.limits import accept
from capgate.values.wire import BadValue, to_wire
from capgate_cli.diagnostics import refusing_errors
from capgate_cli.options import database_option, format_option, moment, name
from capgate_cli.output import echo_json, note
from capgate_cli.running import run
from capgate_cli.tracking import working_on_project
from capgate_cli.verdicts import echo_explanation


def json_object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ValueError("""expected a JSON object, such as '{"city": "Bergen"}'""")
    return value


def scope(text: str) -> str:
    if not is_scope(text):
        raise ValueError(
            "expected `capability:*`, or `capability:read` or `capability:invoke` with an optional `:<code>`"
        )
    return text


@click.command("explain")
@click.argument("code")
@click.option("--client", type=name, required=True, help="The client that calls.")
@click.option("--user", type=name, help="The person who delegates; need not be in the directory.")
@click.option("--service", is_flag=True, help="The client acts for itself, with no person.")
@click.option("--role", "roles", type=name, multiple=True, help="Replaces the user's roles. Repeatable.")
@click.option("--attribute", "attributes", multiple=True, metavar="NAME=VALUE", help="Replaces the user's attributes.")
@click.option("--tenant", type=name, help="Replaces the user's tenant.")
@click.option("--org", type=name, help="The active organisation.")
@click.option("--scope", "scopes", type=scope, multiple=True, help="The token's scopes; all by default. Repeatable.")
@click.option("--record", "record_id", metavar="ID", help="The record ID.")
@click.option("--arguments", type=json_object, metavar="JSON", help="The call's arguments.")
@database_option(required=False)
@click.option("--now", type=moment, metavar="TIME", help="Decide as at this time.")
@click.option("--drafts", is_flag=True, help="Count drafts as published.")
@format_option("text", "json")
def command(
    code: str,
    client: str,
    user: str | None,
    service: bool,
    roles: tuple[str, ...],
    attributes: tuple[str, ...],
    tenant: str | None,
    org: str | None,
    scopes: tuple[str, ...],
    record_id: str | None,
    arguments: dict[str, Any] | None,
    database: str | None,
    now: datetime | None,
    drafts: bool,
    output_format: str,
) -> None:
    """Show each check of a call to the capability CODE, and the manifest line that decides. It writes nothing.

    The exit status is 0 if nothing that could be checked denies the call, and 1 if something does.
    """
    if (service and user) or not (service or user or roles):
        raise click.UsageError("give either --user or --service")
    with working_on_project("Compiling"):
        project = check_project(Path(), drafts=drafts)
    with refusing_errors("nothing can be explained"):
        snapshot = project.snapshot()
    for role in roles:
        if role not in project.roles:
            raise _unknown("role", role, list(project.roles))
    persona = Persona(
        client=client,
        user=None if service else user or MADE_UP_USER,
        tenant=tenant,
        org=org,
        roles=roles or None,
        attributes=dict(_attribute(project, each) for each in attributes) or None,
        scopes=scopes or None,
    )
    if user and user not in project.users and not roles and (likely := closest(user, project.users)):
        note(f"{ticked(user)} is not in the directory; did you mean {ticked(likely)}?")
    try:
        identity = identity_of(persona, project)
    except TenantNeeded as error:
        raise click.UsageError(f"{error}; give --tenant") from None
    question = Question(
        identity=identity, code=code, now=now or system_clock(), record_id=record_id, arguments=arguments
    )

    async def answer() -> Explanation:
        async with open_rows(snapshot, database) as source:
            return await explain(project, snapshot, question, source)

    explanation = run(answer())
    if output_format == "json":
        echo_json(explanation.to_json())
    else:
        echo_explanation(explanation)
    if explanation.error:
        raise click.exceptions.Exit(1)


def _unknown(noun: str, word: str, known: Sequence[str]) -> click.BadParameter:
    hint = suggestion(word, known) or "the project has none"
    return click.BadParameter(f"there is no {noun} {ticked(word)}; {hint}", param_hint=f"--{noun}")


def _attribute(project: Project, text: str) -> tuple[str, Any]:
    """Text is taken as it stands, and any other type as JSON."""
    key, equals, value = text.partition("=")
    kinds = project.guardrails.caller_attributes
    if key not in kinds:
        raise _unknown("attribute", key, list(kinds))
    kind = kinds[key]
    try:
        if not equals:
            raise BadValue("needs a value, as in NAME=VALUE")
        is_json = kind.type in JSON_TYPES or kind.type in ("boolean", "number")
        return key, to_wire(kind, accept(kind, json.loads(value) if is_json else value))
    except BadValue as bad:
        raise click.BadParameter(bad.about(key), param_hint="--attribute") from None
    except (ValueError, RecursionError):
        raise click.BadParameter(f"{ticked(key)} must be written as JSON", param_hint="--attribute") from None
