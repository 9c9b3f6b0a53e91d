"""Binding a snapshot's Objects to the tables of one database, and finding where they have drifted apart."""

from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import TableClause, column, quoted_name, table

from capgate.snapshot.model import ObjectModel
from capgate.store.database import Column, Database, Sql, TableInfo
from capgate.text import suggestion, ticked
from capgate.values.fields import FieldType

T = TypeVar("T")

_MOST_STATEMENTS = 512
_NAME = FieldType(type="string", nullable=True)
_TIME = FieldType(type="timestamp")


class Drift(NamedTuple):
    object: str
    column: str | None
    message: str
    help: str | None = None


@dataclass(frozen=True, eq=False)
class BoundTable:
    model: ObjectModel
    info: TableInfo
    clause: TableClause
    columns: dict[str, Column]
    """By field name."""
    managed: dict[str, Column]
    """By column name."""
    statements: dict[Any, Any] = field(default_factory=dict)

    def sql(self, field_name: str, clause: Any = None) -> Sql:
        found: Sql = (self.clause if clause is None else clause).c[self.model.fields[field_name].column]
        return found

    def statement(self, signature: Hashable, make: Callable[[], T]) -> T:
        """What was made for an equal signature before, so that each statement is compiled once."""
        found: T | None = self.statements.get(signature)
        if found is None:
            if len(self.statements) >= _MOST_STATEMENTS:
                self.statements.clear()
            found = self.statements[signature] = make()
        return found


Tables = Mapping[str, BoundTable]


async def bind(
    database: Database, objects: Mapping[str, ObjectModel], written: Collection[str]
) -> tuple[Tables, list[Drift]]:
    """The tables are whole only if there is no drift."""
    tables, drift = {}, []
    for model in objects.values():
        info = await database.describe(model.schema, model.table)
        if info is None:
            name = ".".join(filter(None, [model.schema, model.table]))
            drift.append(Drift(model.name, None, f"the database has no table {ticked(name)}"))
            continue
        if info.write_problem and model.name in written:
            drift.append(Drift(model.name, None, f"{ticked(model.table)} cannot be written: {info.write_problem}"))
        tables[model.name] = _bind_table(model, info, drift)
        if model.name in written:
            drift += _rounded_times(tables[model.name])
    return tables, drift


def _rounded_times(table: BoundTable) -> Iterator[Drift]:
    """Reading such a column is exact, and a stamp is cut to fit it. Any other timestamp has microseconds."""
    for name, each in table.model.fields.items():
        writable = name in table.columns and not each.read_only and each.column not in table.managed
        if writable and each.kind.type == "timestamp" and (digits := table.info.second_decimals(each.column)) < 6:
            problem = f"it keeps {digits} of a timestamp's 6 decimals, so it is less precise than the field"
            message = f"the column {ticked(each.column)} does not fit its field: {problem}"
            yield Drift(table.model.name, each.column, message, "give the column 6, or mark the field `readOnly`")


def _bind_table(model: ObjectModel, info: TableInfo, drift: list[Drift]) -> BoundTable:
    def bound(wanted: Mapping[str, tuple[str, FieldType]]) -> dict[str, Column]:
        columns = {}
        for key, (name, kind) in wanted.items():
            if (found := info.column(name, kind)) is None:
                message = f"the table {ticked(model.table)} has no column {ticked(name)}"
                drift.append(Drift(model.name, name, message, suggestion(name, info.columns)))
            elif problem := info.column_problem(name, kind):
                drift.append(Drift(model.name, name, f"the column {ticked(name)} does not fit its field: {problem}"))
            else:
                columns[key] = found
        return columns

    listed = {each.column: each.kind for each in model.fields.values()}
    managed = {
        name: (name, listed.get(name, _TIME) if purpose in ("createdAt", "updatedAt") else _NAME)
        for name, purpose in model.managed_columns.items()
    }
    # Quoted always, so that a name means exactly what the manifest spells, whatever its case or characters.
    clause = table(
        quoted_name(model.table, True),
        *(column(quoted_name(name, True)) for name in {**listed, **managed}),
        schema=model.schema and quoted_name(model.schema, True),
    )
    fields = {name: (each.column, each.kind) for name, each in model.fields.items()}
    return BoundTable(model, info, clause, bound(fields), bound(managed))
