"""One row for each field that a grant reaches, and each group of callers who may use it on the same conditions."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from capgate.policy.access import Access, access_for
from capgate.review.access.audiences import Audience, Judge
from capgate.review.access.conditions import Condition, conditions_of
from capgate.review.access.exposures import Exposure, Verb, exposures
from capgate.snapshot.model import Client
from capgate.snapshot.snapshot import Snapshot


@dataclass(frozen=True, slots=True)
class AccessRow:
    object: str
    field: str
    verb: Verb
    how: tuple[str, ...]
    client: str
    capability: str
    version: str
    audience: Audience
    conditions: tuple[Condition, ...]


@dataclass(frozen=True, slots=True)
class _Granted:
    client: Client
    access: Access
    exposures: list[Exposure]
    conditions: list[Condition]


def survey(
    snapshot: Snapshot,
    now: datetime,
    *,
    user: str | None = None,
    client: str | None = None,
    object_name: str | None = None,
    field: str | None = None,
) -> list[AccessRow]:
    """In order of object and field. Tokens are taken to have every scope, and nothing to be revoked."""
    grants = list(_grants(snapshot, client, object_name, field))
    judge = Judge(snapshot, now, user, [(each.access, each.conditions) for each in grants])
    rows: list[AccessRow] = []
    for granted in grants:
        for outcome in judge.outcomes(granted.client, granted.access, granted.conditions):
            applying = (each for each in granted.conditions if not (each.when and each.when.text in outcome.exempt))
            rows += _rows(granted, outcome.audience, (*applying, *outcome.policies))
    return sorted(rows, key=lambda row: (row.object, row.field, row.verb, row.client, row.capability))


def _grants(snapshot: Snapshot, client: str | None, object_name: str | None, field: str | None) -> Iterator[_Granted]:
    objects = snapshot.content.objects
    for holder in snapshot.content.clients.values():
        for code in holder.grants if client in (None, holder.name) else ():
            if access := access_for(snapshot, holder.name, code):
                every = exposures(access, objects)
                if wanted := [
                    each for each in every if object_name in (None, each.object) and field in (None, each.field)
                ]:
                    yield _Granted(holder, access, wanted, list(conditions_of(access, objects)))


def _rows(granted: _Granted, audience: Audience, conditions: tuple[Condition, ...]) -> Iterator[AccessRow]:
    capability = granted.access.capability
    ways: dict[tuple[str, str, Verb, tuple[Condition, ...]], dict[str, None]] = {}
    for each in granted.exposures:
        of_step: tuple[Condition, ...] = ()
        if each.step is not None and (when := capability.steps[each.step].when):
            of_step = (Condition("step", f"{each.step + 1} of {capability.code}", when.text),)
        ways.setdefault((each.object, each.field, each.verb, of_step), {})[each.how] = None
    client, code, version = granted.client.name, capability.code, capability.version
    for (name, field, verb, of_step), how in ways.items():
        yield AccessRow(name, field, verb, tuple(how), client, code, version, audience, conditions + of_step)
