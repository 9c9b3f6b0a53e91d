"""What the compiler has to say: one line, a place, the source line and a help line."""

import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from capgate.compiler.sources import Node, Span
from capgate.errors import CapgateError
from capgate.text import printable, suggestion, ticked

Severity = Literal["error", "warning", "note"]

EVERY_NAME = "*"
"""Muted in place of names that cannot be known, because the whole list of them is broken."""
ANY_KIND = "document"
"""The noun of a broken document whose kind cannot be known."""

_WIDEST_EXCERPT = 160
_FEW_NAMES = 50
_MOST_COMPARISONS = 30_000  # With long lists of names, so that thousands of errors do not take thousands of scans.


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
        self._muted: dict[tuple[str, str | None], set[str]] = {}
        self._suggestions: dict[tuple[str, str, str | None], str | None] = {}
        self._comparisons = 0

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

    def mute(self, noun: str, names: Iterable[str], owner: str | None = None) -> None:
        """For names whose own definitions have errors: saying that they are unknown would only be noise."""
        if self.error_count:  # So no compile can fail, or pass, on a muted name alone.
            self._muted.setdefault((noun, owner), set()).update(names)

    def muted_names(self, noun: str, owner: str | None = None) -> list[str]:
        return [name for key in _keys(noun, owner) for name in self._muted.get(key, ())]

    def is_muted(self, noun: str, name: str, owner: str | None = None) -> bool:
        return any(is_among(name, self._muted.get(key, ())) for key in _keys(noun, owner))

    def count_consequence(self) -> None:
        """A check failed only because of an error that has been reported."""
        assert self.error_count, "a consequence needs a cause"
        self.error_count += 1

    def unknown(self, noun: str, name: Node, known: Iterable[str], owner: str | None = None) -> None:
        if self.is_muted(noun, str(name), owner):
            self.count_consequence()
            return
        word = ticked(str(name))
        message = f"{ticked(owner)} has no {noun} {word}" if owner else f"there is no {noun} {word}"
        names = known if isinstance(known, Collection) else list(known)
        help_line = self.suggest(noun, str(name), names, owner)
        self.error(f"unknown-{noun}", name, message, help_line or f"define the {noun} first")

    def suggest(self, noun: str, word: str, known: Collection[str], owner: str | None = None) -> str | None:
        if len(known) <= _FEW_NAMES:
            return suggestion(word, known)
        if (key := (noun, word, owner)) not in self._suggestions:
            if self._comparisons > _MOST_COMPARISONS:
                return "check the spelling"
            self._comparisons += len(known)
            self._suggestions[key] = suggestion(word, known)
        return self._suggestions[key]

    def duplicate(self, noun: str, name: str, at: Node, first: Node) -> None:
        self.error("duplicate", at, f"{noun} {ticked(name)} appears twice", f"the first is at {first.span}")


def _keys(noun: str, owner: str | None) -> list[tuple[str, str | None]]:
    return [(noun, owner)] if owner else [(noun, None), (ANY_KIND, None)]


def is_among(name: str, broken: Collection[str]) -> bool:
    return name in broken or EVERY_NAME in broken
