"""Test documents once they are checked: typed rows, callers and expectations."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from capgate.compiler.sources import Span
from capgate.policy.identity import Identity
from capgate.snapshot.model import ObjectModel

SUCCESS = "SUCCESS"
TENANT, ORG = "$tenant", "$org"
MANAGED = (TENANT, ORG, "$createdBy", "$updatedBy", "$createdOrg")


def managed_columns(model: ObjectModel) -> dict[str, str]:
    """Those of MANAGED that the object has, each with its column."""
    columns = {TENANT: model.tenant_column, ORG: model.org_column}
    columns |= {f"${stamp}": column for stamp, column in model.stamps.items()}
    return {name: column for name in MANAGED if (column := columns.get(name))}


@dataclass(frozen=True)
class GivenRow:
    object: str
    values: dict[str, Any]
    """Typed, by field name, and perhaps with some of MANAGED."""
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
