"""Parsed YAML that remembers where it was written."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from pydantic_core import core_schema

_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")  # As the YAML parser counts lines.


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
        return self.source.line(self.end_line)[self.end_column :]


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
        source, line, column = self.span[:3]
        if self.style in ("|", ">"):
            line, column = line + 1, 0
        elif self.style:
            column += 1
        places = []
        for char in self[: max(end, start + 1)]:
            places.append((line, column))
            if char.isspace():
                continue
            while (found := source.line(line).find(char, column)) < 0 and line < self.span.end_line:
                line, column = line + 1, 0
            if found < 0:
                return self.span  # The file spells it as an escape.
            places[-1] = (line, found)
            column = found + (2 if char == self.style == "'" else 1)
        if start >= len(places):
            return Span(source, line, column, line, column + 1)
        return Span(source, *places[start], places[-1][0], places[-1][1] + 1)

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        return core_schema.is_instance_schema(cls)

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: object) -> dict[str, Any]:
        return {"type": ["string", "number", "boolean"]}


class YamlMap(dict[Any, Any]):
    """Its keys are `Text`."""

    __slots__ = ("span",)
    span: Span

    def key(self, name: str) -> Text | None:
        return next((key for key in self if key == name), None)


class YamlList(list[Any]):
    __slots__ = ("span",)
    span: Span


Node = Text | YamlMap | YamlList


def placed(value: str, at: Node) -> Text:
    """Text that is not in the file as such, to be reported at `at`."""
    text = Text(value)
    text.span, text.style = at.span, "'"
    return text
