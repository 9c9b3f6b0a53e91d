"""Comparing two definitions of a capability. Whatever cannot be proved to give less counts as giving more."""

from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from capgate.text import ticked
from capgate.values.canonical import JsonObject

Effect = Literal["breaks", "widens", "narrows"]

_LOWER_BOUNDS = ("minimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "scale")


@dataclass(frozen=True, slots=True)
class Difference:
    effect: Effect
    what: str
    before: Any = None
    after: Any = None


def compare(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    """One change can appear twice: a retyped input both breaks callers and may give them more."""
    for key in ("object", "behavior"):
        if old.get(key) != new.get(key):
            yield Difference("breaks", f"its {ticked(key)} changed", old.get(key), new.get(key))
    yield from _compare_inputs(old, new)
    yield from _compare_outputs(old, new)
    old_rules, new_rules = old.get("require", []), new.get("require", [])
    yield from (
        Difference("widens", "a requirement is gone or changed", rule) for rule in old_rules if rule not in new_rules
    )
    yield from (
        Difference("narrows", "a requirement is new", None, rule) for rule in new_rules if rule not in old_rules
    )
    if old.get("private") != new.get("private"):
        yield Difference("breaks" if new.get("private") else "widens", "its `visibility` changed")
    for key in ("object", "behavior", "permission", "summary", "steps", "match"):
        if old.get(key) != new.get(key):
            yield Difference("widens", f"its {ticked(key)} changed", old.get(key), new.get(key))
    new_lets = {let["name"]: let for let in new.get("let", [])}
    for let in old.get("let", []):
        if new_lets.get(let["name"]) != let:
            yield Difference("widens", f"the `let` {ticked(let['name'])} changed", let, new_lets.get(let["name"]))
    for name in old["objects"].keys() & new["objects"].keys():
        yield from _compare_bindings(name, old["objects"][name], new["objects"][name])


def _compare_inputs(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    before, after = old.get("inputs", {}), new.get("inputs", {})
    for name in sorted(before.keys() | after.keys()):
        subject = f"the input {ticked(name)}"
        was_required, is_required = name in old.get("required", ()), name in new.get("required", ())
        if name not in after:
            yield Difference("breaks", f"{subject} is gone")
        elif name not in before:
            yield Difference("widens", f"{subject} is new", None, after[name])
        elif _shape(before[name]) != _shape(after[name]):
            yield Difference("breaks", f"{subject} has another type", before[name], after[name])
            yield Difference("widens", f"{subject} has another type", before[name], after[name])
        elif before[name] != after[name]:
            effect: Effect = "narrows" if accepts_no_more(before[name], after[name]) else "widens"
            yield Difference(effect, f"the limits of {subject} changed", before[name], after[name])
        if is_required and not was_required:
            yield Difference("breaks", f"{subject} is now required")
        elif was_required and not is_required:
            yield Difference("widens", f"{subject} is no longer required")


def _shape(kind: JsonObject) -> list[Any]:
    members = {name: _shape(member) for name, member in kind.get("properties", {}).items()}
    return [kind["type"], kind.get("zone"), "items" in kind and _shape(kind["items"]), members]


def accepts_no_more(old: JsonObject, new: JsonObject) -> bool:
    """Whether every value that the field type `new` accepts was accepted by `old`."""
    if _shape(old) != _shape(new) or (new.get("nullable") and not old.get("nullable")):
        return False
    if "enum" in old and not ("enum" in new and all(value in old["enum"] for value in new["enum"])):
        return False
    for keys, sign in ((_LOWER_BOUNDS, 1), (_UPPER_BOUNDS, -1)):
        if any(key in old and (key not in new or sign * Decimal(new[key]) < sign * Decimal(old[key])) for key in keys):
            return False
    if "precision" in old and (
        "precision" not in new or _whole_digits(new) > _whole_digits(old) or new["precision"] > old["precision"]
    ):
        return False
    members = [(old["items"], new["items"])] if "items" in old else []
    members += [(member, new["properties"][name]) for name, member in old.get("properties", {}).items()]
    return set(old.get("required", ())) <= set(new.get("required", ())) and all(
        accepts_no_more(*pair) for pair in members
    )


def _whole_digits(kind: JsonObject) -> int:
    return int(kind["precision"] - kind.get("scale", 0))


def _outputs(definition: JsonObject) -> dict[tuple[str, str], list[Any]]:
    places = [(definition["object"], definition), *((step["object"], step) for step in definition.get("steps", []))]
    return {
        (name, field): _shape(definition["objects"][name]["fields"][field])
        for name, place in places
        for field in place.get("returns", ())
    }


def _compare_outputs(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    before, after = _outputs(old), _outputs(new)
    for place in sorted(before.keys() | after.keys()):
        subject = f"the output {ticked(place[1])} of {ticked(place[0])}"
        if place not in before:
            yield Difference("widens", f"{subject} is new")
        elif before[place] != after.get(place):
            yield Difference("breaks", f"{subject} {'has another type' if place in after else 'is gone'}")


def _compare_bindings(name: str, old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    for key in sorted((old.keys() | new.keys()) - {"fields"}):
        if old.get(key) != new.get(key):
            yield Difference("widens", f"the {ticked(key)} of {ticked(name)} changed", old.get(key), new.get(key))
    if [_shape(old["fields"][field]) for field in old["key"]] != [_shape(new["fields"][field]) for field in new["key"]]:
        yield Difference("breaks", f"the record IDs of {ticked(name)} changed", old["key"], new["key"])
    for field in sorted(old["fields"].keys() & new["fields"].keys()):
        if old["fields"][field] != new["fields"][field]:
            what = f"the column or type of {ticked(field)} of {ticked(name)} changed"
            yield Difference("widens", what, old["fields"][field], new["fields"][field])
