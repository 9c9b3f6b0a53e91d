"""The forms of names and versions, and the rule that nothing is named twice."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple, Protocol, TypeVar

from capgate.compiler.diagnostics import Report
from capgate.compiler.sources import Text
from capgate.policy.scopes import CAPABILITY_CODE
from capgate.snapshot.guardrails import matches_pattern
from capgate.text import printable, ticked


class Form(NamedTuple):
    noun: str
    pattern: re.Pattern[str]
    help: str


OBJECT_NAME = Form(
    "an object name",
    re.compile(r"(?=.{1,255}\Z)[A-Za-z0-9_-]+/[A-Za-z0-9_-]+"),
    "write `suite/object`, each of letters, digits, `_` and `-`",
)
CODE = Form(
    "a capability code",
    CAPABILITY_CODE,
    "write dotted parts of `a-z`, digits, `_` and `-` that start with a letter, like `shop.order.pay`; 128 at most",
)
VERSION = Form("a version", re.compile(r"(?:(?:0|[1-9][0-9]{0,8})\.){2}(?:0|[1-9][0-9]{0,8})"), "write it like `1.0.0`")
VARIABLE = Form("a variable name", re.compile(r"[A-Za-z_][A-Za-z0-9_]*"), "use letters, digits and `_`")
NAME = Form("a name", re.compile(r"\S(?:.{0,253}\S)?"), "use 1 to 255 visible characters, with no space at either end")
COLUMN = Form("a name", re.compile(r".{1,255}"), "use 1 to 255 visible characters")


def has_form(form: Form, text: Text, report: Report) -> bool:
    if form.pattern.fullmatch(text) and printable(text) == text:
        return True
    report.error("bad-name", text, f"{ticked(text)} is not {form.noun}", form.help)
    return False


def version_number(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def distinct(names: Iterable[Text], report: Report, noun: str = "the name") -> list[Text]:
    first: dict[str, Text] = {}
    for name in names:
        if name in first:
            report.duplicate(noun, name, name, first[name])
        first.setdefault(name, name)
    return list(first.values())


def known(
    names: Iterable[Text], among: Collection[str], report: Report, noun: str, owner: str | None = None
) -> list[Text]:
    """The names that are `among`; the others, and any repeated, are reported."""
    found = []
    for name in distinct(names, report, f"the {noun}"):
        if name in among:
            found.append(name)
        else:
            report.unknown(noun, name, among, owner)
    return found


def matching(patterns: Iterable[Text], among: Collection[str], report: Report, noun: str) -> list[str]:
    """A pattern that matches nothing is an error: a rule that silently applied to nothing would fail open."""
    found: dict[str, None] = {}
    for pattern in patterns:
        if "*" not in pattern:
            found |= dict.fromkeys(map(str, known([pattern], among, report, noun)))
            continue
        prefix = pattern.partition("*")[0]
        if matches := [name for name in among if name.startswith(prefix) and matches_pattern(pattern, name)]:
            found |= dict.fromkeys(matches)
        elif not any(matches_pattern(pattern, name) for name in report.muted_names(noun)):
            help_line = report.suggest(noun, pattern, among) or f"define the {noun} first"
            report.error("no-match", pattern, f"{ticked(pattern)} matches no {noun}", help_line)
    return list(found)


class Named(Protocol):
    @property
    def name(self) -> Text: ...


N = TypeVar("N", bound=Named)


def by_name(documents: Iterable[N], report: Report, noun: str, form: Form = NAME) -> dict[str, N]:
    found: dict[str, N] = {}
    for document in documents:
        has_form(form, document.name, report)
        if document.name in found:
            report.duplicate(noun, document.name, document.name, found[document.name].name)
        found.setdefault(str(document.name), document)
    return dict(sorted(found.items()))


def plain(names: Iterable[str]) -> tuple[str, ...]:
    """Without their positions, which never reach a snapshot."""
    return tuple(map(str, names))


def optional(text: str | None) -> str | None:
    return None if text is None else str(text)
