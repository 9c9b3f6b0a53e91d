"""From the database's names to names that manifests and CEL take without quoting."""

import re
import unicodedata
from collections.abc import Collection, Iterable

from capgate.compiler.cel.lexer import KEYWORDS

_LONGEST_PART = 48  # Two parts, a number and an action stay within a capability code's 128 characters.
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


def snake_case(name: str) -> str:
    """`PostalCode`, `postal code` and `Póstal-Code` all give `postal_code`. Other scripts are kept."""
    unaccented = "".join(_without_accent(char) for char in unicodedata.normalize("NFC", name))
    letters = (char if unicodedata.category(char)[0] in "LMN" else " " for char in _CAMEL_HUMP.sub(" ", unaccented))
    return "_".join("".join(letters).lower().replace("ß", "ss").split())


def _without_accent(char: str) -> str:
    base = unicodedata.normalize("NFD", char)[0]
    return base if base.isascii() else char


def is_identifier(name: str) -> bool:
    """Whether CEL can read it as `record.name`."""
    return name.isascii() and name.isidentifier() and name not in KEYWORDS


def free_name(wanted: str, taken: Collection[str]) -> str:
    """`taken` is in lower case."""
    name, number = wanted, 1
    while name.lower() in taken:
        number += 1
        name = f"{wanted}_{number}"
    return name


def field_names(columns: Iterable[str]) -> dict[str, str]:
    """By column. A name that already works is kept, and has the first claim."""
    names = {column: column if is_identifier(column) else "" for column in columns}
    taken = {name.lower() for name in names.values()}
    for column in [column for column, name in names.items() if not name]:
        simple = snake_case(column) or "field"
        simple = f"field_{simple}" if simple[0].isdigit() else f"{simple}_" if simple in KEYWORDS else simple
        names[column] = free_name(simple, taken)
        taken.add(names[column].lower())
    return names


def code_part(name: str, fallback: str) -> str:
    """Fit for a suite, an object's name and a part of a capability code."""
    simple = "_".join(re.findall("[a-z0-9]+", snake_case(name)))[:_LONGEST_PART].rstrip("_")
    return simple if simple[:1].isalpha() else f"{fallback}_{simple}".rstrip("_")
