"""String functions. Offsets count code points."""

import string
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from capgate.expr.cost import copying, require_length
from capgate.expr.errors import EvaluationError

_PATTERN_MEMORY = 2**20
_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_QUOTED = str.maketrans({char: "\\" + name for char, name in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)})
# Unicode's White_Space. Python's `strip` also removes four control characters.
_SPACES = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_BOOLS = dict.fromkeys(("1", "t", "T", "true", "TRUE", "True"), True) | dict.fromkeys(
    ("0", "f", "F", "false", "FALSE", "False"), False
)


def _offset(text: str, offset: int) -> int:
    if 0 <= offset <= len(text):
        return offset
    raise EvaluationError("an offset is outside the string")


def char_at(text: str, offset: int) -> str:
    return text[_offset(text, offset) : offset + 1]


def index_of(text: str, part: str, start: int = 0) -> int:
    return text.find(part, _offset(text, start))


def last_index_of(text: str, part: str, start: int | None = None) -> int:
    # Searching the reversed text takes linear time, which `rfind` does not promise.
    head = text if start is None else text[: _offset(text, start) + len(part)]
    found = head[::-1].find(part[::-1])
    return found if found < 0 else len(head) - found - len(part)


def substring(text: str, start: int, end: int | None = None) -> str:
    stop = len(text) if end is None else _offset(text, end)
    if _offset(text, start) > stop:
        raise EvaluationError("a substring starts after its end")
    return text[start:stop]


def lower_ascii(text: str) -> str:
    return text.translate(_LOWER)


def upper_ascii(text: str) -> str:
    return text.translate(_UPPER)


def trim(text: str) -> str:
    return text.strip(_SPACES)


def quote(text: str) -> str:
    require_length(len(text), "strings.quote")
    return f'"{text.translate(_QUOTED)}"'


def replace(text: str, old: str, new: str, limit: int = -1) -> str:
    count = text.count(old) if limit < 0 else min(limit, text.count(old))
    require_length(len(text) + count * (len(new) - len(old)), "replace")
    return text.replace(old, new, count)


def split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, limit - 1 if limit > 0 else -1)
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


def join(parts: Sequence[str], separator: str = "") -> str:
    require_length(sum(map(len, parts)) + len(separator) * (len(parts) - 1), "join")
    return separator.join(parts)


def parse_bool(text: str) -> bool:
    if text not in _BOOLS:
        raise EvaluationError("the string is not a bool")
    return _BOOLS[text]


def compiled_pattern(pattern: str) -> Any:
    compiled = _compile(pattern)
    if isinstance(compiled, str):
        raise EvaluationError(f"the pattern is not valid RE2 ({compiled})")
    return compiled


@lru_cache(maxsize=256)
def _compile(pattern: str) -> Any:
    """The program, or why there is none. Failing is slow too, so a loop must not do it at each turn."""
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = _PATTERN_MEMORY
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        # RE2 follows its reason with a colon and the offending text, which may be a run-time value.
        return error.args[0].decode(errors="replace").partition(":")[0]


def matches(text: str, pattern: str) -> bool:
    return compiled_pattern(pattern).search(text.encode()) is not None


def matching(text: str, pattern: str) -> int:
    """The steps of `matches`: at worst RE2 compiles the pattern, then runs all of it at each character."""
    size: int = compiled_pattern(pattern).programsize
    return copying(text, pattern) + size // 2 + len(text) * size // 256
