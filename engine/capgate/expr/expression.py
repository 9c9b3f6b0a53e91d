"""An expression as the snapshot holds it."""

from dataclasses import dataclass, field
from typing import Any

from capgate.expr.closures import evaluator
from capgate.expr.tree import Evaluate, Tree, free_variables

_FROM_TREE = {"evaluate": evaluator, "variables": free_variables}


class _Derived:
    """Filled in on first use. `cached_property` needs a `__dict__`, which costs a large catalogue its speed."""

    __slots__ = tuple(_FROM_TREE)

    evaluate: Evaluate
    variables: frozenset[str]

    def __getattr__(self, name: str) -> Any:
        if name not in _FROM_TREE:
            raise AttributeError(name)
        object.__setattr__(self, name, value := _FROM_TREE[name](self.tree))
        return value


@dataclass(frozen=True, slots=True)
class Expression(_Derived):
    text: str
    """Canonical CEL, which depends on neither layout nor types."""
    tree: Tree = field(hash=False)
