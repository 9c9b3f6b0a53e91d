"""From what the database says of a table to the Object that is proposed for it."""

from dataclasses import dataclass, replace

from capgate.compiler.names import COLUMN
from capgate.review.starting.constraints import constrained
from capgate.review.starting.guesses import looks_sensitive, may_be_tenant, purpose_of, tenant_column
from capgate.review.starting.naming import field_names
from capgate.snapshot.model import Field
from capgate.store.database import TableInfo
from capgate.store.reflection import ColumnFacts, TableFacts
from capgate.text import printable, ticked
from capgate.values.fields import JSON_TYPES, FieldType

UNNAMEABLE = "its name cannot be written in a manifest"

_NAME = FieldType(type="string", nullable=True)  # A tenant, an organisation or a user.
_TIME_STAMPS = ("createdAt", "updatedAt")


class CannotModel(Exception):
    """The message says why."""


@dataclass(frozen=True, kw_only=True)
class Proposal:
    table: TableFacts
    key: tuple[str, ...]
    fields: dict[str, Field]
    rounding: frozenset[str]
    """Timestamps that are read-only because their columns would round what is written."""
    managed: dict[str, str]
    """The tenant, organisation and stamp columns, by purpose."""
    references: dict[str, str]
    """The table that each foreign-key field refers to."""
    left_out: dict[str, str]
    """Columns, each with the reason."""
    maybe_tenant: str | None
    write_problem: str | None


def can_be_named(name: str) -> bool:
    return bool(COLUMN.pattern.fullmatch(name)) and printable(name) == name


def propose(table: TableFacts, info: TableInfo) -> Proposal:
    managed = _managed_columns(table, info)
    hidden = {column for purpose, column in managed.items() if purpose not in _TIME_STAMPS}
    kinds: dict[str, FieldType] = {}
    left_out = {}
    for column in table.columns:
        if problem := _why_no_field(column, info, kinds):
            left_out[column.name] = problem
        elif column.kind:
            kinds[column.name] = constrained(column.name, column.kind, table.checks)
    key = _key(table, kinds, left_out, managed.get("tenant"))
    targets = {name: reference.table for reference in table.references for name in reference.columns}
    names = field_names(name for name in kinds if name in key or name not in hidden)

    fields, rounding = {}, set()
    for column in table.columns:
        if column.name in names:
            is_key = column.name in key
            is_id = is_key or column.name in targets
            supplied = column.generated or (key == (column.name,) and column.has_default)
            if column.name in targets:
                supplied = column.computed  # A key that refers to another row is chosen, whatever its column can do.
            is_servers = column.name in managed.values() or purpose_of(column.name) is not None
            if kinds[column.name].type == "timestamp" and not is_servers and info.second_decimals(column.name) < 6:
                rounding.add(names[column.name])
            read_only = supplied or is_servers or names[column.name] in rounding
            kind = replace(kinds[column.name], nullable=column.nullable, description=column.comment or None)
            if kind.items:  # An array column's NOT NULL says nothing of its items.
                kind = replace(kind, items=replace(kind.items, nullable=True))
            # A type's range only clutters a field that holds an ID, a choice, or nothing that a step writes.
            if is_id or read_only or kind.enum:
                kind = replace(kind, minimum=None, maximum=None)
            sensitive = not is_key and looks_sensitive(column.name, kind)
            fields[names[column.name]] = Field(column=column.name, kind=kind, read_only=read_only, sensitive=sensitive)
    return Proposal(
        table=table,
        key=tuple(names[name] for name in key),
        fields=fields,
        rounding=frozenset(rounding),
        managed=managed,
        references={names[name]: target for name, target in targets.items() if name in names},
        left_out={name: reason for name, reason in left_out.items() if name not in managed.values()},
        maybe_tenant=next((name for name in names if may_be_tenant(name) and key != (name,)), None),
        write_problem=info.write_problem,
    )


def _why_no_field(column: ColumnFacts, info: TableInfo, earlier: dict[str, FieldType]) -> str | None:
    if column.kind is None:
        return f"no field type holds {ticked(column.declared)}" if column.declared else "its type is unknown"
    if twin := next((name for name in earlier if name.lower() == column.name.lower()), None):
        return f"its name differs only in case from {ticked(twin)}"
    return _why_unusable(column.name, column.kind, info)


def _why_unusable(column: str, kind: FieldType, info: TableInfo) -> str | None:
    return info.column_problem(column, kind) if can_be_named(column) else UNNAMEABLE


def _managed_columns(table: TableFacts, info: TableInfo) -> dict[str, str]:
    managed: dict[str, str] = {}
    referring = {name for reference in table.references for name in reference.columns}
    tenant = tenant_column(table)
    for column in table.columns:
        purpose = "tenant" if column.name == tenant else purpose_of(column.name)
        if purpose is None or purpose in managed:
            continue
        if purpose in ("tenant", "org"):
            # Going on without the column would show each tenant the others' rows.
            if problem := _why_unusable(column.name, _NAME, info):
                raise CannotModel(f"{ticked(column.name)} looks like its {purpose} column, but {problem}")
            managed[purpose] = column.name
        elif column.name not in {*referring, *table.primary_key} and _takes_stamp(column, purpose, info):
            managed[purpose] = column.name
    return managed


def _takes_stamp(column: ColumnFacts, stamp: str, info: TableInfo) -> bool:
    kind = column.kind
    wanted = "timestamp" if stamp in _TIME_STAMPS else "string"
    if kind is None or kind.type != wanted or kind.enum or column.computed:
        return False
    return _why_unusable(column.name, kind, info) is None


def _key(
    table: TableFacts, kinds: dict[str, FieldType], left_out: dict[str, str], tenant: str | None
) -> tuple[str, ...]:
    nullable = {column.name for column in table.columns if column.nullable}
    problems = []
    for unique in table.unique:
        # Every call is within one tenant, so its column adds nothing to a record's ID.
        key = tuple(name for name in unique if name != tenant) or unique
        if nullable.intersection(key):
            continue
        if name := next((name for name in key if name not in kinds or kinds[name].type in JSON_TYPES), None):
            problems.append(f"{ticked(name)} cannot be a key: {left_out.get(name, 'it holds JSON')}")
        else:
            return key
    raise CannotModel(problems[0] if problems else "it has no primary key, and no unique columns that are NOT NULL")
