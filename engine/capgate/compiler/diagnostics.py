"""What the compiler has to say: one line, a place, the source line and a help line."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from capgate.compiler.sources import Node, Span
from capgate.errors import CapgateError
from capgate.text import printable, suggestion, ticked

Severity = Literal["error", "warning", "note"]

_WIDEST_EXCERPT = 160


@dataclass(frozen=True, order=True, kw_only=True)
class Diagnostic:
    """Lines and columns count from 1."""

    file: str
    line: int
    column: int
    code: str
    message: str
    severity: Severity
    end_column: int
    source_line: str
    help: str = ""

    def __str__(self) -> str:
        number = str(self.line)
        margin = " " * (len(number) + 1)
        first = max(0, self.column - 1 - _WIDEST_EXCERPT // 2) if len(self.source_line) > _WIDEST_EXCERPT else 0
        last = first + _WIDEST_EXCERPT
        before, marked = self.source_line[first : self.column - 1], self.source_line[self.column - 1 : last]
        marked = marked[: self.end_column - self.column]
        lines = [
            f"{self.severity}[{self.code}]: {self.message}",
            f"{margin}--> {printable(self.file)}:{self.line}:{self.column}",
            f"{margin} |",
            f" {number} | {_shown(self.source_line[first:last])}".rstrip(),
            f"{margin} | {' ' * _width(before)}{'^' * max(1, _width(marked))}",
        ]
        return "\n".join([*lines, f"{margin} = help: {self.help}"] if self.help else lines)


def _shown(text: str) -> str:
    return printable(text.replace("\t", " "))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in _shown(text))


class CompileError(CapgateError):
    """The project has errors. `diagnostics` holds all of them, in order of place."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("\n\n".join(map(str, diagnostics)))
        self.diagnostics = tuple(diagnostics)


class Report:
    """Gathers diagnostics, so that one run shows them all."""

    def __init__(self) -> None:
        self._found: dict[tuple[object, ...], Diagnostic] = {}
        self.error_count = 0
        self.muted: set[str] = set()
        """Names whose own definitions have errors. Saying that they are unknown would only be noise."""

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return sorted(self._found.values())

    def error(self, code: str, at: Node | Span, message: str, help: str | None = None) -> None:
        self.error_count += 1
        self.add("error", code, at, message, help)

    def warning(self, code: str, at: Node | Span, message: str, help: str | None = None) -> None:
        self.add("warning", code, at, message, help)

    def add(self, severity: Severity, code: str, at: Node | Span, message: str, help: str | None = None) -> None:
        span = at if isinstance(at, Span) else at.span
        source_line = span.source.line(span.line)
        diagnostic = Diagnostic(
            file=span.source.path,
            line=span.line + 1,
            column=span.column + 1,
            end_column=(span.end_column if span.end_line == span.line else len(source_line)) + 1,
            code=code,
            message=message,
            severity=severity,
            source_line=source_line,
            help=help or "",
        )
        self._found.setdefault((span, code, message), diagnostic)

    def unknown(self, noun: str, name: Node, known: Iterable[str], owner: str | None = None) -> None:
        if str(name) in self.muted:
            self.error_count += 1
            return
        word = ticked(str(name))
        message = f"{ticked(owner)} has no {noun} {word}" if owner else f"there is no {noun} {word}"
        self.error(f"unknown-{noun}", name, message, suggestion(str(name), known) or f"define the {noun} first")

    def duplicate(self, noun: str, name: str, at: Node, first: Node) -> None:
        self.error("duplicate", at, f"{noun} {ticked(name)} appears twice", f"the first is at {first.span}")
