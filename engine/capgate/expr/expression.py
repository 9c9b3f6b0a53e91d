"""An expression as the snapshot holds it."""

from dataclasses import dataclass, field
from functools import cached_property

from capgate.expr.closures import evaluator
from capgate.expr.tree import Evaluate, Tree, free_variables


@dataclass(frozen=True)
class Expression:
    text: str
    """Canonical CEL, which depends on neither layout nor types."""
    tree: Tree = field(hash=False)

    @cached_property
    def evaluate(self) -> Evaluate:
        return evaluator(self.tree)

    @cached_property
    def variables(self) -> frozenset[str]:
        return free_variables(self.tree)
