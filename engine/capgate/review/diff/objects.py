"""Objects, their row policies, and the guardrails."""

from collections.abc import Iterator
from functools import partial

from capgate.compiler.comparison import accepts_no_more
from capgate.review.diff.changes import Change, Effect, added, joined, limit_change, other_changes, plain
from capgate.review.diff.failing import facts_of
from capgate.review.diff.rules import RuleChange, rule_changes, summarise
from capgate.review.diff.sides import Side
from capgate.snapshot import codec
from capgate.snapshot.guardrails import matches_pattern
from capgate.snapshot.model import Field, ObjectModel, StepLimit
from capgate.text import ticked
from capgate.values.fields import FieldType

_GUARDRAIL_PARTS = ("step_limits", "behaviors", "confirm_within_seconds", "max_lookup_rows", "caller_attributes")


def object_changes(old: Side, new: Side) -> Iterator[Change]:
    """A looser type or row policy gives nobody more while no grant reaches it; the grant that does will widen."""
    policies: dict[RuleChange, dict[str, None]] = {}
    for name in sorted(old.content.objects.keys() | new.content.objects.keys()):
        was, now = old.content.objects.get(name), new.content.objects.get(name)
        if was is None or now is None:
            yield Change("neutral", f"the object {ticked(name, 255)} is {'new' if now else 'gone'}")
            continue
        used = new.reached.get(name)
        yield from _model_changes(was, now, used)
        for change in rule_changes(was.row_policies, now.row_policies, partial(facts_of, was, {})):
            policies.setdefault(change._replace(effect="neutral") if used is None else change, {})[name] = None
    yield from summarise("the row policy", policies)


def _model_changes(was: ObjectModel, now: ObjectModel, used: set[str] | None) -> Iterator[Change]:
    owner = ticked(now.name, 255)
    effect: Effect = "neutral" if used is None else "widens"
    yield from other_changes(owner, was, now, ("name", "history", "fields", "row_policies"), effect)
    if names := added(was.history, now.history):
        yield Change(effect, f"whoever reads the history of {owner} now sees the values of {joined(names)}")
    if names := added(now.history, was.history):
        yield Change(effect, f"changes to {joined(names)} on {owner} now leave no history")
    for name in sorted(was.fields.keys() | now.fields.keys()):
        subject = f"{ticked(name, 255)} on {owner}"
        if name not in was.fields or name not in now.fields:
            yield Change("neutral", f"the field {subject} is {'new' if name in now.fields else 'gone'}")
        elif was.fields[name] != now.fields[name]:
            yield from _field_changes(subject, was.fields[name], now.fields[name], is_used=name in (used or ()))


def _field_changes(subject: str, was: Field, now: Field, *, is_used: bool) -> Iterator[Change]:
    for word, before, after in (
        ("sensitive", was.sensitive, now.sensitive),
        ("read-only", was.read_only, now.read_only),
    ):
        if before != after:
            yield Change("narrows" if after else "widens", f"{subject} is {'now' if after else 'no longer'} {word}")
    yield from other_changes(subject, was, now, ("kind", "sensitive", "read_only"), "widens" if is_used else "neutral")
    if effect := _type_effect(was.kind, now.kind):
        what = "accepts less" if effect == "narrows" else "may accept more"
        unused = "" if is_used else ", but no grant reaches it"
        yield Change(effect if is_used else "neutral", f"{subject} {what}{unused}", *_differing(was.kind, now.kind))


def _type_effect(was: FieldType, now: FieldType) -> Effect | None:
    before, after = codec.dump(was), codec.dump(now)
    if not accepts_no_more(before, after):
        return "widens"
    return None if accepts_no_more(after, before) else "narrows"


def _differing(was: FieldType, now: FieldType) -> list[dict[str, object]]:
    """Each side's type, and the keywords in which they differ."""
    before, after = codec.dump(was), codec.dump(now)
    return [
        {
            key: value
            for key, value in one.items()
            if key == "type" or (key != "description" and other.get(key) != value)
        }
        for one, other in ((before, after), (after, before))
    ]


def guardrail_changes(old: Side, new: Side) -> Iterator[Change]:
    was, now = old.content.guardrails, new.content.guardrails
    allowed_before, allowed_now = ((*each.behaviors, *each.step_limits) for each in (was, now))
    if names := added(allowed_before, allowed_now):
        yield Change("widens", f"the guardrails now allow {joined(names)}")
    if names := added(allowed_now, allowed_before):
        yield Change("narrows", f"the guardrails no longer allow {joined(names)}")
    for step_type in sorted(was.step_limits.keys() & now.step_limits.keys()):
        yield from _step_limit_changes(ticked(step_type), was.step_limits[step_type], now.step_limits[step_type])
    yield from limit_change("`confirmWithin`, in seconds,", was.confirm_within_seconds, now.confirm_within_seconds)
    yield from limit_change("`maxLookupRows`", was.max_lookup_rows, now.max_lookup_rows)
    for name in sorted(was.caller_attributes.keys() | now.caller_attributes.keys()):
        before, after = was.caller_attributes.get(name), now.caller_attributes.get(name)
        if before is None or after is None or _type_effect(before, after):
            # Even a tighter type decides whether a token's claim reaches the rules.
            owner = old.dependent_on("caller", "attributes", name)
            message = f"the caller attribute {ticked(name)} changed" + (f", which {owner} depends on" if owner else "")
            yield Change("widens" if owner else "neutral", message, plain(before), plain(after))
    yield from other_changes("the guardrails", was, now, _GUARDRAIL_PARTS)


def _step_limit_changes(step_type: str, was: StepLimit, now: StepLimit) -> Iterator[Change]:
    def covers(wide: StepLimit, narrow: StepLimit) -> bool:
        # Read as a name, a `*` in the narrow pattern can only be matched by a `*` in the wide one.
        return all(any(matches_pattern(pattern, each) for pattern in wide.objects) for each in narrow.objects)

    objects = plain(was.objects), plain(now.objects)
    if not covers(was, now):
        yield Change("widens", f"the guardrails allow {step_type} on more objects", *objects)
    elif not covers(now, was):
        yield Change("narrows", f"the guardrails allow {step_type} on fewer objects", *objects)
    yield from limit_change(f"`maxRows` of {step_type}", was.max_rows, now.max_rows)
    yield from other_changes(f"the guardrail on {step_type}", was, now, ("objects", "max_rows"))
