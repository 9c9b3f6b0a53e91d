"""A column's type, and the SQL through which its values pass.

Values cross the driver only as text, integers, floats, booleans and bytes. So no driver converts a time or a decimal
behind our back, and whatever was selected can be put in a cursor and bound again.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

from sqlalchemy import ColumnElement
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from capgate.store.columns import COMPARISONS, PlainColumn
from capgate.store.database import Sql
from capgate.values.fields import FieldType

Family = Literal[
    "text", "binary", "boolean", "integer", "decimal", "float", "date", "timestamp", "uuid", "json", "array", "other"
]  # fmt: skip
Repertoire = Literal["unicode", "basic plane", "ascii"]

SLOT = "\0"
"""Stands for the operand in a template. No name of a type can hold it."""


@dataclass(frozen=True, kw_only=True)
class TextSql:
    """How a database treats any value as text."""

    printed: str
    code_points: str
    """Text that compares by code point, whatever the collation."""
    searchable: str
    matches: str
    """The operator for a regular expression."""
    parameter: str
    repertoire: Repertoire = "unicode"
    """What can safely be sent for `code_points` and `searchable`."""


@dataclass(frozen=True, kw_only=True)
class ColumnType:
    name: str
    family: Family
    text: TextSql
    parsed: str = SLOT
    """From text to the column's type."""
    selected: str = SLOT
    compared: str = SLOT
    sorted: str = SLOT
    bound: str = SLOT
    assigned: str = SLOT
    collation: str | None = None
    repertoire: Repertoire = "unicode"
    """What the column can be compared with, without an error."""
    length: int | None = None
    padded: bool = False
    labels: frozenset[str] | None = None
    """Set if a comparison with any other text is an error."""
    whole_numbers: range = range(0)
    precision: int | None = None
    """The digits of a decimal, or those that a float is sure to keep."""
    scale: int | None = None
    """The digits after the point, of a decimal or of a timestamp's seconds."""
    zoned: bool = False
    element: "ColumnType | None" = None

    def as_printed(self) -> "ColumnType":
        """The same column, read, compared and sorted as the text that the database prints."""
        printed = self.text.printed
        return replace(
            self,
            selected=printed,
            compared=printed,
            sorted=printed,
            bound=self.text.parameter,
            assigned=self.parsed,
            repertoire=self.text.repertoire,
        )


class _Filled(ColumnElement[Any]):
    inherit_cache = False

    def __init__(self, template: str, operand: Sql) -> None:
        self.template = template
        self.operand = operand

    @property
    def _from_objects(self) -> list[Any]:
        return self.operand._from_objects


@compiles(_Filled)
def _render(element: _Filled, compiler: SQLCompiler, **options: Any) -> str:
    options.pop("add_to_result_map", None)
    return f"({element.template.replace(SLOT, compiler.process(element.operand, **options))})"


def fill(template: str, operand: Sql) -> Sql:
    return operand if template == SLOT else _Filled(template, operand)


class NativeColumn(PlainColumn):
    def __init__(self, kind: FieldType, native: ColumnType) -> None:
        super().__init__(kind)
        self.native = native
        self.sort_keys = (partial(fill, native.sorted),)
        self.comparisons = {name: partial(self._comparison, name) for name in COMPARISONS}

    def _comparison(self, name: str, column: Sql, value: Sql) -> Sql:
        return COMPARISONS[name](self.compared(column), self.bound(value))

    def selected(self, column: Sql) -> Sql:
        return fill(self.native.selected, column)

    def compared(self, column: Sql) -> Sql:
        return fill(self.native.compared, column)

    def bound(self, value: Sql) -> Sql:
        return fill(self.native.bound, value)

    def assigned(self, value: Sql) -> Sql:
        return fill(self.native.assigned, value)
