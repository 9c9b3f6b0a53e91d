"""Comparing two definitions of a capability. Whatever cannot be proved to give less counts as giving more."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from capgate.compiler.cel.parser import parse
from capgate.compiler.cel.printer import canonical
from capgate.compiler.cel.problems import InvalidExpression
from capgate.compiler.cel.syntax import Operation
from capgate.text import ticked
from capgate.values.canonical import JsonObject

Effect = Literal["breaks", "widens", "narrows"]

_LOWER_BOUNDS = ("minimum", "minLength", "minItems")
_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "precision")
# Any other keyword must stay as it is. That includes `scale`, which decides how a decimal reads as text in a rule.
_ORDERED_KEYWORDS = frozenset(
    {*_LOWER_BOUNDS, *_UPPER_BOUNDS, "description", "nullable", "enum", "items", "properties", "required"}
)
# Any other part of a definition must stay as it is. `risk` follows `behavior`, and `allowedStepTypes` runs nothing.
_ORDERED_PARTS = frozenset(
    {"inputs", "required", "returns", "require", "let", "steps", "match", "private", "objects"}
    | {"risk", "allowedStepTypes"}
)
_STRING_LITERAL = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")
_RECORD = re.compile(r"(?<![\w.])record\b")


@dataclass(frozen=True, slots=True)
class Difference:
    effect: Effect
    what: str
    before: Any = None
    after: Any = None


def as_granted(definition: JsonObject, fields: Collection[str] | None, returns: Collection[str] | None) -> JsonObject:
    """What is left of a definition under a grant's allow-lists, where None allows everything."""
    inputs = {name: kind for name, kind in definition.get("inputs", {}).items() if fields is None or name in fields}
    steps = [
        step | {"copy": [name for name in step.get("copy", ()) if name in inputs]}
        for step in definition.get("steps", ())
    ]
    outputs = [name for name in definition.get("returns", ()) if returns is None or name in returns]
    return definition | {"inputs": inputs, "steps": steps, "returns": outputs}


def compare(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    """One change can appear twice: a retyped input both breaks callers and may give them more."""
    for key in sorted((old.keys() | new.keys()) - _ORDERED_PARTS):
        if old.get(key) != new.get(key):
            difference = f"its {ticked(key)} changed", old.get(key), new.get(key)
            yield Difference("widens", *difference)
            if key in ("object", "behavior"):
                yield Difference("breaks", *difference)
    if old.get("private") != new.get("private"):
        yield (
            Difference("breaks", "it is now private")
            if new.get("private")
            else Difference("widens", "it is no longer private")
        )
    yield from _compare_record_use(old, new)
    yield from _compare_inputs(old, new)
    yield from _compare_outputs(old, new)
    yield from _compare_requirements(old.get("require", []), new.get("require", []))
    new_lets = {let["name"]: let for let in new.get("let", [])}
    for let in old.get("let", []):
        if (after := new_lets.get(let["name"])) != let:
            yield Difference(
                "widens", f"the `let` {ticked(let['name'])} {'changed' if after else 'is gone'}", let, after
            )
    yield from _compare_steps(old, new)
    for name in sorted(old["objects"].keys() & new["objects"].keys()):
        yield from _compare_bindings(name, old["objects"][name], new["objects"][name])


def _compare_record_use(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    was, now = _uses_record(old), _uses_record(new)
    if was == now:
        return
    what = "`recordId` is now required" if now else "`recordId` is no longer required"
    # An action takes a `recordId` exactly when it uses one, and then its `returns` describe that row.
    is_action = new["behavior"] == "ACTION"
    if now or is_action:
        yield Difference("breaks", what)
    if was or is_action:
        yield Difference("widens", what)


def _uses_record(definition: JsonObject) -> bool:
    """From the text, since that is all that the lock keeps of a retired version."""
    steps = definition.get("steps", [])
    texts = [definition.get("summary", "")]
    for part in (*definition.get("let", []), *definition.get("require", []), *steps):
        texts += (part[key] for key in ("value", "when", "that", "forEach", "target") if key in part)
        texts += (text for key in ("where", "compute", "add") for text in part.get(key, {}).values())
    return any(step["type"] == "UPDATE_FIELD" and "target" not in step for step in steps) or any(
        _RECORD.search(_STRING_LITERAL.sub("", text)) for text in texts
    )


def _compare_inputs(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    before, after = old.get("inputs", {}), new.get("inputs", {})
    for name in sorted(before.keys() | after.keys()):
        subject = f"the input {ticked(name)}"
        if name not in after:
            yield Difference("breaks", f"{subject} is gone")
        elif name not in before:
            yield Difference("widens", f"{subject} is new", None, after[name])
        else:
            yield from _compare_input(subject, before[name], after[name])
            matches = [each.get("match", {}).get(name, "equals") for each in (old, new)]
            if matches[0] != matches[1]:
                yield Difference("widens", f"{subject} is matched in another way", *matches)
        was_required, is_required = name in old.get("required", ()), name in new.get("required", ())
        if is_required and not was_required:
            yield Difference("breaks", f"{subject} is now required")
        elif was_required and not is_required:
            yield Difference("widens", f"{subject} is no longer required")


def _compare_input(subject: str, old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    retyped = _is_retyped(old, new)
    what = f"{subject} has another type" if retyped else f"the limits of {subject} changed"
    if retyped:
        yield Difference("breaks", what, old, new)
    if not accepts_no_more(old, new):
        yield Difference("widens", what, old, new)
    elif not retyped and not accepts_no_more(new, old):
        yield Difference("narrows", what, old, new)


def _is_retyped(old: JsonObject, new: JsonObject) -> bool:
    """For an input, to which a new optional property does no harm."""
    members = new.get("properties", {})
    return (
        (old["type"], old.get("zone"), "items" in old) != (new["type"], new.get("zone"), "items" in new)
        or ("items" in old and _is_retyped(old["items"], new["items"]))
        or not set(new.get("required", ())) <= set(old.get("required", ()))
        or any(
            name not in members or _is_retyped(kind, members[name]) for name, kind in old.get("properties", {}).items()
        )
    )


def _shape(kind: JsonObject) -> list[Any]:
    members = {name: _shape(member) for name, member in kind.get("properties", {}).items()}
    return [kind["type"], kind.get("zone"), "items" in kind and _shape(kind["items"]), members]


def accepts_no_more(old: JsonObject, new: JsonObject) -> bool:
    """Whether every value that the field type `new` accepts was accepted by `old`, and meant the same."""
    if _shape(old) != _shape(new) or (new.get("nullable") and not old.get("nullable")):
        return False
    if any(old.get(key) != new.get(key) for key in (old.keys() | new.keys()) - _ORDERED_KEYWORDS):
        return False
    if "enum" in old and not ("enum" in new and set(map(repr, new["enum"])) <= set(map(repr, old["enum"]))):
        return False
    for key in (*_LOWER_BOUNDS, *_UPPER_BOUNDS):
        if key in old:
            tighter = max if key in _LOWER_BOUNDS else min
            if key not in new or tighter(Decimal(old[key]), Decimal(new[key])) != Decimal(new[key]):
                return False
    members = [(old["items"], new["items"])] if "items" in old else []
    members += [(member, new["properties"][name]) for name, member in old.get("properties", {}).items()]
    return set(old.get("required", ())) <= set(new.get("required", ())) and all(
        accepts_no_more(*pair) for pair in members
    )


def _outputs(definition: JsonObject) -> dict[str, list[Any]]:
    places = [("", definition), *(("a new ", step) for step in definition.get("steps", []))]
    return {
        f"the output {ticked(field, 255)} of {article}{ticked(place['object'], 255)}": _shape(
            definition["objects"][place["object"]]["fields"][field]
        )
        for article, place in places
        for field in place.get("returns", ())
    }


def _compare_outputs(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    before, after = _outputs(old), _outputs(new)
    for subject in sorted(before.keys() | after.keys()):
        if subject not in before:
            yield Difference("widens", f"{subject} is new")
        elif before[subject] != after.get(subject):
            yield Difference("breaks", f"{subject} {'has another type' if subject in after else 'is gone'}")


def _compare_requirements(old: list[JsonObject], new: list[JsonObject]) -> Iterator[Difference]:
    """Every requirement must hold, so their order decides only the message."""
    added = [rule for rule in new if rule not in old]
    for rule in old:
        if rule in new:
            continue
        if stricter := next((each for each in new if _demands_all_of(each, rule)), None):
            added = [each for each in added if each != stricter]
            if not _demands_all_of(rule, stricter):
                yield Difference("narrows", "a requirement demands more", rule, stricter)
        else:
            after = added.pop(0) if added else None
            yield Difference("widens", f"a requirement {'changed' if after else 'is gone'}", rule, after)
    yield from (Difference("narrows", "a requirement is new", None, rule) for rule in added)


def _demands_all_of(rule: JsonObject, other: JsonObject) -> bool:
    return rule.get("when") == other.get("when") and set(terms_of(other["that"])) <= set(terms_of(rule["that"]))


def terms_of(text: str) -> list[str]:
    """The operands of an expression's outermost `&&`, or else the whole."""
    try:
        node = parse(text)
    except InvalidExpression:  # A lock's text, laid out anew, can be past the limit on length.
        return [text]
    return list(map(canonical, node.operands)) if isinstance(node, Operation) and node.operator == "&&" else [text]


def _compare_steps(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    before, after = old.get("steps", []), new.get("steps", [])
    if len(before) != len(after):
        yield Difference("widens", "its `steps` changed", before, after)
        return
    # An input that only one side has is reported as such; copying it is no second change.
    shared = old.get("inputs", {}).keys() & new.get("inputs", {}).keys()

    def effect_of(step: JsonObject) -> JsonObject:
        return step | {"copy": shared & set(step.get("copy", ())), "show": None, "returns": None}

    for number, (was, now) in enumerate(zip(before, after, strict=True), 1):
        reveals_more = any(not set(now.get(key, ())) <= set(was.get(key, ())) for key in ("show", "returns"))
        if reveals_more or effect_of(was) != effect_of(now):
            yield Difference("widens", f"step {number} changed", was, now)
        elif was.get("show") != now.get("show"):
            yield Difference("narrows", f"step {number} shows less", was.get("show"), now.get("show"))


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
