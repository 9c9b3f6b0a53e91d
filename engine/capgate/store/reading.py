"""Reading business rows: running a plan's queries, in a keyset order, within the caller's tenant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Integer, and_, bindparam, false, or_, select, true

from capgate.plan.queries import Batch, Position, Query, Reading, Row
from capgate.store import where
from capgate.store.binding import BoundTable, Tables
from capgate.store.database import Column, Rows, Session, Sql, Statement
from capgate.values.wire import BadValue

T = TypeVar("T")


class _SortTerm(NamedTuple):
    column: Column
    expression: Sql
    descending: bool
    nullable: bool


@dataclass(frozen=True)
class _Select:
    """A compiled query. Its columns are the fields, key first; then the tenant and organisation; then the position."""

    statement: Statement
    columns: Sequence[tuple[str, Column]]
    position_starts: int


async def run_reading(session: Session, tables: Tables, tenant: str, reading: Reading[T]) -> T:
    """Give a pure computation the rows that it asks for, until it returns."""
    try:
        query = next(reading)
        while True:
            query = reading.send(await _fetch(session, tables, tenant, query))
    except StopIteration as finished:
        result: T = finished.value
        return result


async def _fetch(session: Session, tables: Tables, tenant: str, query: Query) -> Batch:
    table = tables[query.model.name]
    lowering = where.Lowering(tables, tenant, query.org)
    shape = lowering.rows_of(table, query.where)
    null_pattern = None if query.after is None else tuple(value is None for value in query.after)
    lowering.values += (value for value in query.after or () if value is not None)

    signature = (query.fields, shape, query.order_by, null_pattern)
    prepared = table.statement(signature, lambda: _prepare(table, *signature))

    stored = await session.fetch(prepared.statement, where.parameters(lowering.values) | {"capgate_rows": query.limit})
    start = prepared.position_starts
    resume_after: Position | None = stored[-1][start:] if len(stored) == query.limit else None
    # Checked again here, because a collation may have matched `ACME` for `acme`.
    if name := table.model.tenant_column:
        owner, place = table.managed[name], len(prepared.columns)
        stored = [values for values in stored if _owner(owner, values[place]) == tenant]
    return Batch(_decode(table, prepared, stored), [values[start:] for values in stored], resume_after)


def _decode(table: BoundTable, prepared: _Select, stored: Rows) -> list[Row]:
    model = table.model
    names = [name for name, _ in prepared.columns]
    rows = [Row(zip(names, values, strict=False)) for values in stored]
    for name, column in prepared.columns:
        typed, decode = column.typed_as_stored, column.decode
        for row in rows:
            if type(value := row[name]) is not typed and value is not None:
                try:
                    row[name] = decode(value)
                except BadValue:
                    del row[name]
    org = table.managed[model.org_column] if model.org_column else None
    width = len(model.key)
    for row, values in zip(rows, stored, strict=True):
        row.key = (row.get(names[0]),) if width == 1 else tuple(map(row.get, model.key))
        row.stored_key = tuple(values[:width])
        row.org = None if org is None else _owner(org, values[prepared.position_starts - 1])
    return rows


def _owner(column: Column, stored: Any) -> str | None:
    try:
        return None if stored is None else str(column.decode(stored))
    except BadValue:
        return None


def _prepare(
    table: BoundTable,
    fields: frozenset[str],
    shape: where.Shape,
    order_by: tuple[str, ...],
    null_pattern: tuple[bool, ...] | None,
) -> _Select:
    model = table.model
    names = [*model.key, *sorted(fields.difference(model.key))]
    owners = [name for name in (model.tenant_column, model.org_column) if name]
    terms = list(_sort_terms(table, order_by))
    values = where.placeholders()
    conditions = [where.build(shape, table, table.clause, values)]
    if null_pattern is not None:
        nulls = zip(terms, null_pattern, strict=True)
        position = [None if is_null else term.column.bound(next(values)) for term, is_null in nulls]
        conditions.append(_after(terms, position))
    columns = [
        *(table.columns[name].selected(table.sql(name)) for name in names),
        *(table.managed[name].selected(table.clause.c[name]) for name in owners),
        *(term.column.selected(term.expression) for term in terms),
    ]
    query = (
        select(*(column.label(f"capgate_c{index}") for index, column in enumerate(columns)))
        .select_from(table.clause)
        .where(*conditions)
        .order_by(*(_ordering(table, term) for term in terms))
        .limit(bindparam("capgate_rows", None, type_=Integer))
    )
    return _Select(Statement(query), [(name, table.columns[name]) for name in names], len(names) + len(owners))


def _sort_terms(table: BoundTable, order_by: tuple[str, ...]) -> Iterator[_SortTerm]:
    model = table.model
    directions = {name.removeprefix("-"): name.startswith("-") for name in order_by}
    for name in dict.fromkeys([*directions, *model.key]):
        column = table.sql(name)
        for sort_key in table.columns[name].sort_keys:
            expression = sort_key(column)
            nullable = expression is not column or table.info.may_be_null(model.fields[name].column)
            yield _SortTerm(table.columns[name], expression, directions.get(name, False), nullable)


def _ordering(table: BoundTable, term: _SortTerm) -> Sql:
    ordering = term.expression.desc() if term.descending else term.expression
    # Only where there can be nulls, because it keeps an ordinary index from giving the order.
    if term.nullable and table.info.sorts_nulls_last:
        return ordering.nulls_last() if term.descending else ordering.nulls_first()
    return ordering


def _after(terms: Sequence[_SortTerm], position: Sequence[Sql | None]) -> Sql:
    """The rows that follow `position`, where null sorts before every value."""
    follows: Sql = false()
    for (_, expression, descending, nullable), value in reversed(list(zip(terms, position, strict=True))):
        at_or_past: Sql
        past: Sql
        if value is None:
            at_or_past, past = (expression.is_(None), false()) if descending else (true(), expression.is_not(None))
        elif descending:
            nulls = expression.is_(None) if nullable else false()
            at_or_past, past = or_(expression <= value, nulls), or_(expression < value, nulls)
        else:
            at_or_past, past = expression >= value, expression > value
        # The first half is what lets an index start at the position.
        follows = and_(at_or_past, or_(past, follows))
    return follows
