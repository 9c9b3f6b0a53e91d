"""Policies and row policies. Each only takes away, so one that is still there in full gives nobody more."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from capgate.expr import Expression, Tree
from capgate.review.access.conditions import rule_text
from capgate.review.diff.changes import Change, Effect, joined
from capgate.review.diff.failing import Facts, cannot_fail
from capgate.snapshot.model import RowPolicy, Rule
from capgate.text import ticked

R = TypeVar("R", Rule, RowPolicy)

_TRUE = Expression("true", ["const", True])


class RuleChange(NamedTuple):
    effect: Effect
    name: str
    before: str | None
    after: str | None


def rule_changes(old: Sequence[R], new: Sequence[R], facts: Callable[[], Facts]) -> Iterator[RuleChange]:
    """Names, messages and order do not matter. `facts` gives the old side's types."""
    if old == new:
        return
    types = facts()
    fresh = {rule.name: rule for rule in new if not _enforced(rule, old, types)}
    # A name may be only a position, so it pairs two rules only if neither is found unchanged on the other side.
    old_texts, new_texts = ({rule.name: rule_text(rule) for rule in rules} for rules in (old, new))
    before = {name: text for name, text in old_texts.items() if text not in new_texts.values()}
    after = {name: text for name, text in new_texts.items() if text not in old_texts.values()}
    for rule in old:
        if not _enforced(rule, new, types):
            retyped = fresh.pop(rule.name, None) if new_texts.get(rule.name) == rule_text(rule) else None
            if rule.name in after:
                fresh.pop(rule.name, None)
            yield RuleChange("widens", rule.name, rule_text(rule), rule_text(rule) if retyped else after.get(rule.name))
    for name, rule in fresh.items():
        yield RuleChange("narrows", name, before.get(name), rule_text(rule))


def _enforced(rule: R, by: Sequence[R], facts: Facts) -> bool:
    """Whether rules with the very same `when` and `through` demand each term of this rule's `that`.

    A rule with no `when` does as well, unless this one's can fail, and so denies calls that meet the `that`.
    """
    whens = [rule.when, None] if rule.when and cannot_fail(rule.when, facts) else [rule.when]
    frame = _frame(rule)
    peers = [each for each in by if each.when in whens and _frame(each) == frame]
    terms = [term for each in peers for term in _terms((each.that or _TRUE).tree)]
    return bool(peers) and (rule.that is None or all(term in terms for term in _terms(rule.that.tree)))


def _frame(rule: R) -> R:
    """A rule without its prose, its `when` and its `that`."""
    derived: dict[str, Any] = {"fields": ()} if isinstance(rule, RowPolicy) else {}
    return replace(rule, name="", message="", when=None, that=_TRUE, **derived)


def _terms(tree: Tree) -> list[str]:
    """The operands of `&&`, as text because in Python `True == 1`."""
    if tree[:2] == ["call", "&&"]:
        return [term for operand in tree[2:] for term in _terms(operand)]
    return [repr(tree)]


def summarise(noun: str, found: dict[RuleChange, dict[str, None]]) -> Iterator[Change]:
    """One change for each rule, with everything that it applies to."""
    for (effect, name, before, after), places in found.items():
        verb = "changed for" if before and after else "now applies to" if after else "no longer applies to"
        yield Change(effect, f"{noun} {ticked(name, 300)} {verb} {joined(places)}", before, after)
