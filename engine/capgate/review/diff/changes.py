"""One change in access, and the comparison of whatever no other module understands."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from capgate.expr import Expression
from capgate.text import ticked
from capgate.values.fields import camel_case
from capgate.values.times import format_timestamp

Effect = Literal["widens", "narrows", "neutral"]


@dataclass(frozen=True, slots=True)
class Change:
    effect: Effect
    message: str
    before: Any = None
    after: Any = None
    """Both are JSON values, or None where there is nothing to show."""


def plain(value: Any) -> Any:
    """A part of a snapshot as JSON for people: expressions as their text, and nothing that is unset."""
    if isinstance(value, Expression):
        return value.text
    if is_dataclass(value):
        parts = {camel_case(each.name): plain(getattr(value, each.name)) for each in fields(value)}
        return {name: part for name, part in parts.items() if part is not False and part not in (None, [], {})}
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, datetime):
        return format_timestamp(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    return value if isinstance(value, str | int | float | None) else str(value)


def other_changes(
    owner: str, old: Any, new: Any, understood: Collection[str], effect: Effect = "widens"
) -> Iterator[Change]:
    """Changes in the attributes of two dataclasses beyond `understood`, so that a part added later is never missed."""
    for name in (each.name for each in fields(new) if each.name not in understood):
        before, after = getattr(old, name), getattr(new, name)
        part = ticked(camel_case(name))
        if isinstance(before, dict) and isinstance(after, dict):
            for key in sorted(before.keys() | after.keys()):
                if key not in before or key not in after or before[key] != after[key]:
                    message = f"{ticked(str(key))} in {part} of {owner} changed"
                    yield Change(effect, message, plain(before.get(key)), plain(after.get(key)))
        elif before != after:
            yield Change(effect, f"{part} of {owner} changed", plain(before), plain(after))


def limit_change(subject: str, before: int, after: int) -> Iterator[Change]:
    if after > before:
        yield Change("widens", f"{subject} is higher", before, after)
    elif after < before:
        yield Change("narrows", f"{subject} is lower", before, after)


def added(before: Collection[str], after: Collection[str]) -> list[str]:
    return sorted(set(after).difference(before))


def joined(names: Collection[str]) -> str:
    """In full, since a reviewer must see every name."""
    return ", ".join(ticked(name, 300) for name in names)
