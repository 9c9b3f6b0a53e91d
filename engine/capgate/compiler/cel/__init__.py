"""Parses and type-checks CEL, and emits the trees that `capgate.expr` evaluates."""

from capgate.compiler.cel.checker import Checked, check
from capgate.compiler.cel.problems import InvalidExpression, Problem
from capgate.compiler.cel.relations import assignable, type_name

__all__ = ["Checked", "InvalidExpression", "Problem", "assignable", "check", "type_name"]
