"""A SQLite table's declared types, and what they mean for a field."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from capgate.store.columns import fewer_digits
from capgate.store.database import VIEW_PROBLEM, Column, Sql
from capgate.store.sqlite.columns import Declared, column_for
from capgate.text import ticked
from capgate.values.fields import JSON_TYPES, TIME_TYPES, FieldType

_DIGITS = re.compile(r"(?:NUMERIC|DECIMAL|NUMBER)\s*\(\s*(\d+)\s*(?:,\s*(\d+)\s*)?\)")
_RESOLVES_CONFLICTS = re.compile(r"\bCONFLICT\b", re.IGNORECASE)  # A comment may stand between it and its ON.


def _folded(name: str) -> bytes:
    return name.encode().lower()  # SQLite ignores the case of ASCII letters only.


class SqliteTable:
    sorts_nulls_last = False

    def __init__(self, kind: str, definition: str, columns: Iterable[Sequence[Any]]) -> None:
        self.columns: list[str] = []
        self._declared: dict[bytes, Declared] = {}
        self._not_null = set()
        for name, declared, not_null in columns:
            self.columns.append(name)
            self._declared[_folded(name)] = Declared(declared.upper())
            if not_null:
                self._not_null.add(_folded(name))
        self.write_problem = None
        self.is_view = kind == "view"
        if self.is_view:
            self.write_problem = VIEW_PROBLEM
        elif definition.upper().startswith("CREATE VIRTUAL"):
            self.write_problem = "it is a virtual table, which may not have transactions"
        # REPLACE would delete someone else's row. Only then, because OR ABORT also overrides the table's triggers.
        self.write_prefix = ["OR ABORT"] if _RESOLVES_CONFLICTS.search(definition) else []

    def column(self, name: str, kind: FieldType) -> Column | None:
        declared = self._declared.get(_folded(name))
        return column_for(kind, declared) if declared else None

    def may_be_null(self, name: str) -> bool:
        return _folded(name) not in self._not_null

    def second_decimals(self, name: str) -> int:
        return 6

    def default(self, name: str) -> Sql | None:
        return None

    def column_problem(self, name: str, kind: FieldType) -> str | None:
        declared = self._declared[_folded(name)]
        is_ = f"it is {ticked(declared.name)}"
        if kind.type in TIME_TYPES | JSON_TYPES | {"uuid"} and declared.affinity in ("INTEGER", "REAL"):
            return f"{is_}, and a {ticked(kind.type)} is stored as text"
        if kind.type == "timestamp" and declared.name == "DATE":
            return f"{is_}, which has no time of day"
        if kind.type == "number" and declared.affinity == "TEXT":
            return f"{is_}, which keeps only 15 digits of a number"
        if kind.type == "decimal":
            if declared.affinity == "INTEGER" and kind.scale != 0:
                return f"{is_}, which has no decimal places"
            if digits := _DIGITS.match(declared.name):
                return fewer_digits(declared.name, int(digits[1]), int(digits[2] or 0), kind)
        return None
