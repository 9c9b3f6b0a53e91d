"""Test documents once they are checked: typed rows, callers and expectations."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from capgate.compiler.sources import Span
from capgate.policy.identity import Identity

SUCCESS = "SUCCESS"
TENANT, ORG = "$tenant", "$org"


@dataclass(frozen=True)
class GivenRow:
    object: str
    values: dict[str, Any]
    """Typed, by field name, and perhaps with TENANT and ORG."""
    place: Span


@dataclass(frozen=True, kw_only=True)
class Case:
    name: str
    place: Span
    identity: Identity
    capability: str
    is_read: bool
    now: datetime | None
    rows: tuple[GivenRow, ...]
    record_id: Any
    arguments: dict[str, Any]
    expect: str
    rule: str | None
    field: str | None
    result: GivenRow | None
    items: tuple[GivenRow, ...] | None
    then: tuple[GivenRow, ...]
    counts: dict[str, int]


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    owners: dict[str, str]
    """The TENANT and ORG of a row that names none."""
    defaults: tuple[GivenRow, ...]
    rows: tuple[GivenRow, ...]
    cases: tuple[Case, ...]
