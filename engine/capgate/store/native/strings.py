"""String fields. A collation may find more values equal than we do, but it is never trusted for anything else."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any
from uuid import UUID

from capgate.plan.conditions import Operator
from capgate.store.columns import COMPARISONS, Tests
from capgate.store.database import Sql
from capgate.store.native.types import ColumnType, NativeColumn, Repertoire, fill
from capgate.values.fields import FieldType
from capgate.values.wire import USUAL_UUID, BadValue

_UNSENDABLE = re.compile("[\x00\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9]\d{0,19}", re.ASCII)
_LONGEST_PATTERN = 64
_END_OF_CASED_LETTERS = 0x20000


def _within(repertoire: Repertoire, value: object) -> bool:
    if not isinstance(value, str) or _UNSENDABLE.search(value):
        return False
    return repertoire == "unicode" or value.isascii() or (repertoire == "basic plane" and max(value) <= "\uffff")


class Text(NativeColumn):
    typed_as_stored = str

    def __init__(self, kind: FieldType, native: ColumnType) -> None:
        super().__init__(kind, native)
        if native.family == "text" and native.labels is None:
            self.joins_as = f"text {native.collation}"

    def encode(self, value: Any) -> Any:
        if _UNSENDABLE.search(value):
            raise BadValue("must not hold a NUL character or half of a surrogate pair")
        if self.native.length is not None and len(value) > self.native.length:
            raise BadValue(f"is longer than the {self.native.length} characters of its column")
        if self.native.padded and value.endswith(" "):
            raise BadValue("ends in a space, which its fixed-width column would drop")
        return value

    def spellings(self, value: Any) -> Sequence[Any] | None:
        # A label may have been added since the table was described, so an unknown one is still looked for, as text.
        labels = self.native.labels
        return [value] if _within(self.native.repertoire, value) and (labels is None or value in labels) else None

    def tests(self, operator: Operator, value: Any) -> Tests:
        repertoire = self.native.text.repertoire
        if not _within(repertoire, value):
            return ()
        if operator in COMPARISONS:
            return [(self.comparisons[operator], value)]
        if operator == "startsWith":
            return [(self._matches, "^" + "".join(map(_any_of, value[:_LONGEST_PATTERN])))]
        return [(self._matches, _folded_pattern(value[:_LONGEST_PATTERN]))] if value and repertoire == "unicode" else ()

    def _comparison(self, name: str, column: Sql, value: Sql) -> Sql:
        text = self.native.text
        return COMPARISONS[name](fill(text.code_points, self.selected(column)), fill(text.parameter, value))

    def _matches(self, column: Sql, pattern: Sql) -> Sql:
        text = self.native.text
        return fill(text.searchable, self.selected(column)).bool_op(text.matches)(fill(text.parameter, pattern))


def _any_of(characters: Iterable[str]) -> str:
    return "[" + "".join(f"\\{each}" if each.isascii() and not each.isalnum() else each for each in characters) + "]"


@cache
def _foldings() -> tuple[dict[str, str], dict[str, str]]:
    """For each character, the others that fold to it; and those, like `ß`, that fold to several with it among them."""
    alone: dict[str, str] = {}
    among: dict[str, str] = {}
    for character in map(chr, range(_END_OF_CASED_LETTERS)):
        if (folded := character.casefold()) != character:
            sources = alone if len(folded) == 1 else among
            for part in folded:
                sources[part] = sources.get(part, "") + character
    return alone, among


def _folded_pattern(part: str) -> str:
    """Matches all text that holds `part` once it is case-folded. No database folds case as Unicode does."""
    alone, among = _foldings()
    pattern = "".join(_any_of(character + alone.get(character, "")) for character in part)
    expanding = sorted({source for character in part for source in among.get(character, "")})
    return f"{pattern}|{_any_of(expanding)}" if expanding else pattern


class Identifier(NativeColumn):
    """Text in a column of integers, UUIDs or bytes, as tenants and users often are. Each has one spelling."""

    def __init__(self, kind: FieldType, native: ColumnType) -> None:
        super().__init__(kind, native)
        self._is_uuid = native.family == "uuid" or (native.padded and native.length == 16)
        self.joins_as = f"{kind.type} {native.family} {self._is_uuid}"

    def encode(self, value: Any) -> Any:
        if self._is_uuid:
            if not USUAL_UUID.fullmatch(value):
                raise BadValue("must be a UUID in lower case, as its column is")
            return value if self.native.family == "uuid" else UUID(value).bytes
        if self.native.family == "binary":
            return value.encode(errors="surrogatepass")
        if not _WHOLE_NUMBER.fullmatch(value) or int(value) not in self.native.whole_numbers:
            raise BadValue("must be a whole number that its column can hold")
        return int(value)

    def decode(self, stored: Any) -> Any:
        if not isinstance(stored, bytes):
            return str(stored)
        try:
            return str(UUID(bytes=stored)) if self._is_uuid else stored.decode()
        except ValueError:
            raise BadValue("is not text") from None

    def spellings(self, value: Any) -> Sequence[Any] | None:
        try:
            return [self.encode(value)] if isinstance(value, str) else None
        except BadValue:
            return []
