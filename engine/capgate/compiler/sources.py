"""Parsed YAML that remembers where it was written."""

import re
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_core import core_schema

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")  # As the YAML parser counts lines.
# What spells one character of a value, by the scalar's style. The group holds it unless it is white space.
_SPELLINGS = {
    "'": re.compile(r"(''|\S)"),
    '"': re.compile(r"\\(?:[nrtvfNLP_ \t]|(?:x|u00)(?:0[9a-dA-D]|20|[aA]0)|$)|(\\(?:x.{2}|u.{4}|U.{8}|.)|\S)"),
}
_LONGEST_TO_SEARCH = 100_000
_UNESCAPED = re.compile(r"(\S)")


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    """Relative to the project, with forward slashes."""
    text: str

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_BREAK.split(self.text)

    def line(self, index: int) -> str:
        return self.lines[index] if index < len(self.lines) else ""


class Span(NamedTuple):
    """Lines and columns count from 0, in characters."""

    source: Source
    line: int = 0
    column: int = 0
    end_line: int = 0
    end_column: int = 0

    def __str__(self) -> str:
        return f"{self.source.path}:{self.line + 1}"

    @property
    def rest_of_line(self) -> str:
        """Its start, since a whole file may be one line."""
        return self.source.line(self.end_line)[self.end_column : self.end_column + 200]


class Text(str):
    """Any scalar. Its place in a document decides what type it is read as."""

    __slots__ = ("span", "style")

    span: Span
    style: str
    """Empty for a plain scalar, else its quote or block character."""

    @property
    def is_null(self) -> bool:
        return not self.style and self in ("null", "Null", "NULL", "~")

    def part(self, start: int, end: int) -> Span:
        """Where characters of the value stand in the file, whatever quoting, folding or indentation did to them."""
        places = self._visible_places() if len(self) <= _LONGEST_TO_SEARCH else []
        # Counted from the end, because an anchor, a quote or a block's header may stand before the value.
        first, last = (len(places) - len("".join(self[offset:].split())) for offset in (start, end))
        if first < 0 or not places:
            return self.span
        if first >= len(places):
            line, _, column = places[-1]
            return Span(self.span.source, line, column, line, column + 1)
        end_line, _, end_column = places[max(first, last - 1)]
        return Span(self.span.source, *places[first][:2], end_line, end_column)

    def _visible_places(self) -> list[tuple[int, int, int]]:
        """Line, column and end column of each character that is not white space, up to the closing quote."""
        source, first_line, first_column, last_line, last_column = self.span
        spelling = _SPELLINGS.get(self.style, _UNESCAPED)
        places = []
        for number in range(first_line, last_line + 1):
            line = source.line(number)
            start = first_column if number == first_line else 0
            if self.style in _SPELLINGS and number == first_line:
                start = line.find(self.style, start) + 1
            end = last_column - (self.style in _SPELLINGS) if number == last_line else len(line)
            places += [(number, *match.span()) for match in spelling.finditer(line, start, end) if match[1]]
        return places

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> dict[str, Any]:
        return {"type": ["string", "number", "boolean"]}


class YamlMap(dict[Any, Any]):
    """Its keys are `Text`."""

    __slots__ = ("__dict__", "span")
    span: Span
    lost: AbstractSet[str] = frozenset()
    """The keys that were meant to be here, and whose errors have been reported."""
    damaged = False
    """Of a document: whether anything in it was reported before its meaning was checked."""

    def key(self, name: str) -> Text | None:
        return next((key for key in self if key == name), None)


class YamlList(list[Any]):
    __slots__ = ("__dict__", "span")
    span: Span
    lost: AbstractSet[str] = frozenset()
    """The names of the items that were reported and cut out."""


def lose(container: YamlMap | YamlList, *names: str) -> None:
    vars(container).setdefault("lost", set()).update(map(str, names))


Node = Text | YamlMap | YamlList


def placed(value: str, at: Node) -> Text:
    """Text that is not in the file as such, to be reported at `at`."""
    text = Text(value)
    text.span, text.style = at.span, "'"
    return text
