"""Printing who can reach which field. Conditions and long lists of callers are numbered, and spelt out once."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TypeVar

import click

from capgate.review.access.audiences import Audience
from capgate.review.access.survey import AccessRow
from capgate.text import counted, printable
from capgate_cli.output import echo_table

T = TypeVar("T")

_WIDEST_AUDIENCE = 48


def _numbered(values: Iterable[T]) -> dict[T, int]:
    return {value: number for number, value in enumerate(dict.fromkeys(values), 1)}


def _spelt_out(audience: Audience) -> str:
    parts = [
        ", ".join(f"role {role}" for role in audience.roles),
        ", ".join(audience.users),
        audience.service_user and f"service {audience.service_user}",
    ]
    return "; ".join(filter(None, parts))


def echo_access(rows: Sequence[AccessRow]) -> None:
    if not rows:
        click.echo("Nobody has access.")
        return
    conditions = _numbered(condition for row in rows for condition in row.conditions)
    texts = {audience: _spelt_out(audience) for audience in dict.fromkeys(row.audience for row in rows)}
    groups = _numbered(text for text in texts.values() if len(text) > _WIDEST_AUDIENCE)

    def cells(row: AccessRow) -> list[str | None]:
        who = texts[row.audience]
        if who in groups:
            sizes = counted(len(row.audience.roles), "role"), counted(len(row.audience.users), "user")
            who = f"group {groups[who]} ({', '.join(sizes)})"
        numbers = ",".join(map(str, sorted(conditions[each] for each in row.conditions))) or None
        return [row.field, f"{row.verb} ({', '.join(row.how)})", who, row.client, row.capability, numbers]

    for index, (name, own) in enumerate(groupby(rows, lambda row: row.object)):
        click.secho(("\n" if index else "") + printable(name), bold=True)
        echo_table(["FIELD", "ACCESS", "WHO", "CLIENT", "CAPABILITY", "IF"], map(cells, own))
    legends = {
        "Conditions": [f"{number}. {each.kind} {each.name}: {each.text}" for each, number in conditions.items()],
        "Groups": [f"{number}. {text}" for text, number in groups.items()],
    }
    for heading, lines in legends.items():
        if lines:
            click.secho(f"\n{heading}", bold=True)
            click.echo("\n".join(map(printable, lines)))


def access_as_json(rows: Sequence[AccessRow]) -> dict[str, object]:
    conditions = _numbered(condition for row in rows for condition in row.conditions)
    audiences = _numbered(row.audience for row in rows)
    return {
        "access": [
            {
                "object": row.object,
                "field": row.field,
                "access": row.verb,
                "how": row.how,
                "client": row.client,
                "capability": row.capability,
                "version": row.version,
                "group": audiences[row.audience],
                "conditions": sorted(conditions[each] for each in row.conditions),
            }
            for row in rows
        ],
        "groups": [
            {"id": number, "roles": each.roles, "users": each.users, "serviceUser": each.service_user}
            for each, number in audiences.items()
        ],
        "conditions": [
            {"id": number, "kind": each.kind, "name": each.name, "text": each.text}
            for each, number in conditions.items()
        ],
    }
