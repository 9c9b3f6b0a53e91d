"""Showing text that someone else wrote, so that it stays text."""

import difflib
import json
import unicodedata
from collections.abc import Iterable

# Letters and marks that draw nothing, which `str.isprintable` lets through.
_VARIATION_SELECTORS = map(chr, [*range(0x180B, 0x1810), *range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0)])
_INVISIBLE = frozenset("\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0").union(_VARIATION_SELECTORS)
to_json = json.JSONEncoder(ensure_ascii=False).encode
"""Not yet safe to show: see `quoted`."""


def printable(text: str) -> str:
    """Escape what could start a line, move the cursor, reorder text or hide it."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(char if _is_visible(char) else json.dumps(char)[1:-1].replace("\x7f", r"\u007f") for char in text)


def _is_visible(char: str) -> bool:
    return (char.isprintable() and char not in _INVISIBLE) or unicodedata.name(char, "") == "IDEOGRAPHIC SPACE"


def quoted(value: object) -> str:
    """A JSON value on one line, with nothing hidden in it."""
    return printable(to_json(value))


def ticked(text: str, limit: int = 80) -> str:
    """A user's word for a message: in backticks, and cut if it is long."""
    return f"`{printable(text[:limit])}{'…' if len(text) > limit else ''}`"


def listed(names: Iterable[str], limit: int = 12) -> str:
    """Several of a user's words for a message."""
    every = list(names)
    more = f" and {len(every) - limit} more" if len(every) > limit else ""
    return ", ".join(map(ticked, every[:limit])) + more


def closest(word: str, known: Iterable[str]) -> str | None:
    """The known name that `word` is most likely a misspelling of."""
    by_folded = {name.casefold(): name for name in sorted(known)}
    matches = difflib.get_close_matches(word[:200].casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str | None:
    """A help line for an unknown name: the likely one, or else the choices."""
    names = sorted(known)
    if match := closest(word, names):
        return f"did you mean {ticked(match)}?"
    return f"choose from {listed(names)}" if names else None


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
