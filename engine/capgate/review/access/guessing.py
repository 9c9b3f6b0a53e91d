"""Conditions that let an agent test guesses at a sensitive value: each answer tells whether a guess was right."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple

from capgate.expr import Expression, Tree
from capgate.expr.tree import children
from capgate.snapshot.model import Capability, ObjectModel


class Question(NamedTuple):
    """Something whose outcome the caller can observe."""

    kind: Literal["look-up", "policy", "requirement", "step"]
    name: str
    texts: tuple[str, ...]
    guessed: str | None
    """The sensitive field that it holds against the arguments, if any."""


class _Flow(NamedTuple):
    """What a value may be made from."""

    has_arguments: bool = False
    rows: frozenset[str] = frozenset()
    secrets: frozenset[str] = frozenset()

    @property
    def guessed(self) -> str | None:
        return min(self.secrets, default=None) if self.has_arguments else None


def questions(capability: Capability, objects: Mapping[str, ObjectModel]) -> Iterator[Question]:
    sensitive = {
        name: {field for field, each in objects[name].fields.items() if each.sensitive}
        for name in (capability.object, *capability.uses)
    }
    flows = {"args": _Flow(has_arguments=True), "record": _Flow(rows=frozenset([capability.object]))}

    def flow_of(expressions: Iterable[Expression]) -> _Flow:
        """Where two rows have a field of one name, both count."""
        sources = [flows[name] for each in expressions for name in each.variables if name in flows]
        rows = frozenset[str]().union(*(each.rows for each in sources))
        read = {field for each in expressions for field in _values_read(each.tree)}
        secrets = frozenset[str]().union(
            *(each.secrets for each in sources), *(sensitive[name] & read for name in rows)
        )
        return _Flow(any(each.has_arguments for each in sources), rows, secrets)

    for let in capability.let:
        if let.value:
            flows[let.name] = flow_of([let.value])
            continue
        name, flow = let.one or let.all or "", flow_of(let.where.values())
        flow = flows[let.name] = _Flow(
            flow.has_arguments, frozenset([name]), flow.secrets | (sensitive[name] & set(let.where))
        )
        yield Question(
            "look-up", let.name, (name, *(f"{key}: {each.text}" for key, each in let.where.items())), flow.guessed
        )
    for number, rule in enumerate((*capability.policies, *capability.require)):
        parts = [each for each in (rule.when, rule.that) if each]
        is_policy = number < len(capability.policies)
        yield Question("policy" if is_policy else "requirement", rule.name, _texts(parts), flow_of(parts).guessed)
    for number, step in enumerate(capability.steps, 1):
        if parts := [each for each in (step.for_each, step.when) if each]:
            yield Question("step", str(number), _texts(parts), flow_of(parts).guessed)


def _texts(expressions: Iterable[Expression]) -> tuple[str, ...]:
    return tuple(each.text for each in expressions)


def _values_read(tree: Tree) -> Iterator[str]:
    """The fields of rows. Asking only whether one is null tells nothing of its value."""
    pending = [tree]
    while pending:
        match node := pending.pop():
            case ["field", ["var", "args" | "caller" | "capability"], _]:
                pass
            case ["call", "==" | "!=", ["field", row, _], ["const", None]]:
                pending.append(row)
            case ["field", row, str(name)]:
                yield name
                pending.append(row)
            case _:
                pending += children(node)
