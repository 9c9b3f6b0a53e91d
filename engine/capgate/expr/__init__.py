"""Checked CEL expressions, and the closures that evaluate them. Nothing here parses."""

from capgate.expr.closures import evaluator
from capgate.expr.errors import CostExceeded, EvaluationError
from capgate.expr.expression import Expression
from capgate.expr.tree import Tree, free_variables

__all__ = ["CostExceeded", "EvaluationError", "Expression", "Tree", "evaluator", "free_variables"]
