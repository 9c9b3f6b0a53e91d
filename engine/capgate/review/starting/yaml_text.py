"""Writing YAML that reads well, and that capgate and an editor's parser read alike."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from decimal import Decimal

from capgate.text import printable

WIDTH = 100

_PLAIN = re.compile(r"[^\W\d][\w./-]*( [\w./-]+)*")
_NOT_TEXT = frozenset("y n yes no on off true false null".split())


def flow(value: object) -> str:
    """A value on one line."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | Decimal):
        return format(Decimal(value), "f")
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(flow, value))}]"
    text = str(value)
    if _PLAIN.fullmatch(text) and text.lower() not in _NOT_TEXT and printable(text) == text:
        return text
    return '"' + "".join(map(_escaped, text)) + '"'


def _escaped(char: str) -> str:
    if char in '"\\':
        return f"\\{char}"
    # YAML has no surrogate pairs, so JSON's escapes serve only up to U+FFFF.
    return printable(char) if ord(char) <= 0xFFFF or printable(char) == char else f"\\U{ord(char):08x}"


def listing(key: str, names: Iterable[str]) -> str:
    """`key: [a, b]`, continued on further lines if it is long."""
    first, *rest = map(flow, names)
    lines = [f"{key}: [{first}"]
    for name in rest:
        if len(lines[-1]) + len(name) + 3 > WIDTH:
            lines[-1] += ","
            lines.append(" " * (len(key) + 3) + name)
        else:
            lines[-1] += f", {name}"
    return "\n".join(lines) + "]"


def comment(text: str, indent: str = "") -> str:
    prefix = f"{indent}# "
    return textwrap.fill(printable(text), WIDTH, initial_indent=prefix, subsequent_indent=prefix)


def commented_out(text: str) -> str:
    return "".join(f"# {line}\n" for line in text.splitlines())
