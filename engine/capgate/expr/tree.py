"""The stored form of a checked expression: nested JSON lists, each starting with a tag.

["const", value]                       null, a bool, an int or a string
["uint" | "double" | "decimal", text]  a number, as its digits
["bytes", hex]  ["type", name]
["var", name]                          a variable of the environment
["local", slot]                        the variable of the enclosing loop with that slot
["field", operand, name]
["has", operand, name]                 whether the key is present
["list", *items]  ["map", key, value, key, value, ...]
["call", name, *arguments]             an operator or a function; a receiver comes first
["loop", macro, slot, source, body]
["as", operand, shape]                 verifies a value's kind and turns ints into decimals; see `shapes`
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

Tree = list[Any]
Evaluate = Callable[[Mapping[str, Any]], Any]


def children(tree: Tree) -> list[Tree]:
    """A node's subtrees. Raises ValueError if the node has none of the shapes above."""
    match tree:
        case ["var" | "uint" | "double" | "decimal" | "bytes" | "type", str()]:
            return []
        case ["const", None | int() | str()] | ["local", int()]:
            return []
        case ["field" | "has", operand, str()] | ["as", operand, _]:
            return [operand]
        case ["call", str(), *operands] | ["list", *operands]:
            return operands
        case ["map", *operands] if len(operands) % 2 == 0:
            return operands
        case ["loop", str(), int(), source, body]:
            return [source, body]
    raise ValueError("malformed expression tree")


def nodes(tree: Tree) -> Iterator[Tree]:
    pending = [tree]
    while pending:
        node = pending.pop()
        pending.extend(children(node))
        yield node


def free_variables(tree: Tree) -> frozenset[str]:
    return frozenset(node[1] for node in nodes(tree) if node[0] == "var")
