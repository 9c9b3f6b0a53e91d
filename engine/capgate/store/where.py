"""From a condition to SQL, in two steps: first to a shape and its values, so that each shape is compiled once."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

from sqlalchemy import and_, bindparam, false, or_, select, true, tuple_

from capgate.plan.conditions import AllOf, AnyOf, Compare, Condition, HasParent, IsNull, OneOf, Operator
from capgate.store.binding import BoundTable, Tables
from capgate.store.database import Column, Sql

Shape = tuple[Any, ...]

_EVERY_ROW: Shape = ("all",)
_NO_ROW: Shape = ("any",)
_MOST_PARAMETERS = 30_000  # SQLite and asyncpg both stop at about 32,767.


@cache
def parameter_name(index: int) -> str:
    # Not a name that a column is likely to have: SQLAlchemy reserves those in INSERT and UPDATE.
    return f"capgate_{index}"


def parameters(values: Sequence[Any]) -> dict[str, Any]:
    return dict(zip(map(parameter_name, range(len(values))), values, strict=True))


def placeholders() -> Iterator[Sql]:
    index = 0
    while True:
        yield bindparam(parameter_name(index), None)
        index += 1


class Lowering:
    """Collects values in the order in which `build` takes placeholders."""

    def __init__(self, tables: Tables, tenant: str, org: str | None) -> None:
        self.values: list[Any] = []
        self._tables = tables
        self._tenant = tenant
        self._org = org

    def rows_of(self, table: BoundTable, condition: Condition) -> Shape:
        """The rows of the caller's tenant that may meet `condition`."""
        model = table.model
        if model.fixed_tenant not in (None, self._tenant):
            return _NO_ROW
        owners = []
        for name, value in ((model.tenant_column, self._tenant), (model.org_column, self._org)):
            if name and value is not None and (spellings := table.managed[name].spellings(value)) is not None:
                self.values += spellings[:1]
                owners.append(("owner", name) if spellings else _NO_ROW)
        return ("all", *owners, self._lower(table, condition))

    def _lower(self, table: BoundTable, condition: Condition) -> Shape:
        match condition:
            case OneOf(field, values):
                return self._one_of(table, field, values)
            case AllOf(parts):
                return ("all", *(self._lower(table, part) for part in parts))
            case AnyOf(parts):
                return ("any", *(self._lower(table, part) for part in parts))
            case IsNull(field, expected):
                return ("null", field, expected)
            case Compare(field, operator, value):
                return self._compare(table, field, operator, value)
            case HasParent(model, match, of_parent):
                parent = self._tables[model.name]
                for own, theirs in match.items():
                    if (
                        table.columns[own].joins_as is None
                        or table.columns[own].joins_as != parent.columns[theirs].joins_as
                    ):
                        return _EVERY_ROW
                return ("parent", parent, tuple(match.items()), self.rows_of(parent, of_parent))

    def _compare(self, table: BoundTable, field: str, operator: Operator, value: Any) -> Shape:
        tests = table.columns[field].tests(operator, value)
        self.values += (bound for _, bound in tests)
        return ("all", *(("test", field, test) for test, _ in tests))

    def _one_of(self, table: BoundTable, field: str, values: Sequence[Any]) -> Shape:
        stored: list[Any] = []
        for value in values:
            spellings = table.columns[field].spellings(value)
            if spellings is None:
                return self._between(table, field, values)
            stored += spellings
        if not stored or len(self.values) + 2 * len(stored) > _MOST_PARAMETERS:
            return _EVERY_ROW if stored else _NO_ROW
        # Padded to a power of two, so that lists of every length share a few statements.
        size = 1 << (len(stored) - 1).bit_length()
        self.values += stored + stored[:1] * (size - len(stored))
        return ("in", field, size)

    def _between(self, table: BoundTable, field: str, values: Sequence[Any]) -> Shape:
        try:
            low, high = min(values), max(values)
        except TypeError:
            return _EVERY_ROW
        return ("all", self._compare(table, field, ">=", low), self._compare(table, field, "<=", high))


def equals(column: Column, sql: Sql, value: Sql) -> Sql:
    return column.compared(sql) == column.bound(value)


def build(shape: Shape, table: BoundTable, clause: Any, values: Iterator[Sql]) -> Sql:
    match shape:
        case ("all", *parts):
            return and_(true(), *(build(part, table, clause, values) for part in parts))
        case ("any", *parts):
            return or_(false(), *(build(part, table, clause, values) for part in parts))
        case ("owner", name):
            return equals(table.managed[name], clause.c[name], next(values))
        case ("null", field, expected):
            return table.sql(field, clause).is_(None) if expected else table.sql(field, clause).is_not(None)
        case ("test", field, test):
            tested: Sql = test(table.sql(field, clause), next(values))
            return tested
        case ("in", field, size):
            column = table.columns[field]
            return column.compared(table.sql(field, clause)).in_([column.bound(next(values)) for _ in range(size)])
        case ("parent", parent, match, of_parent):
            alias = parent.clause.alias()
            parents = select(*(parent.sql(theirs, alias) for _, theirs in match))
            own = [table.sql(name, clause) for name, _ in match]
            link = own[0] if len(own) == 1 else tuple_(*own)
            return link.in_(parents.where(build(of_parent, parent, alias, values)))
    raise ValueError("not a shape")
