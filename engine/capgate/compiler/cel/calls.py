"""Finds what a call means: a macro, a method of lists, or a function of the library."""

from capgate.compiler.cel.context import Context
from capgate.compiler.cel.functions import apply
from capgate.compiler.cel.lists import LIST_METHODS, check_list_method
from capgate.compiler.cel.macros import check_macro
from capgate.compiler.cel.members import check_has
from capgate.compiler.cel.syntax import Call, Name
from capgate.compiler.cel.typed import Typed
from capgate.expr.library import FUNCTIONS
from capgate.expr.loops import MACROS
from capgate.text import closest, ticked

_METHODS = frozenset({*MACROS, *(name for name, f in FUNCTIONS.items() if f.style in ("method", "either"))})
_GLOBALS = frozenset({"has", *(name for name, f in FUNCTIONS.items() if f.style in ("global", "either"))})
_NAMESPACES = frozenset(name.partition(".")[0] for name in _GLOBALS if "." in name)
_OTHER_LANGUAGES = {
    "len": "size", "length": "size", "count": "size", "any": "exists", "some": "exists", "every": "all",
    "lower": "lowerAscii", "toLowerCase": "lowerAscii", "upper": "upperAscii", "toUpperCase": "upperAscii",
    "strip": "trim", "unique": "distinct", "abs": "math.abs", "range": "lists.range", "float": "double",
}  # fmt: skip


def check_call(context: Context, node: Call) -> Typed:
    name, receiver = node.function.name, node.receiver
    if isinstance(receiver, Name) and _is_namespace(context, receiver.name, name):
        name, receiver = f"{receiver.name}.{name}", None
    if name not in (_GLOBALS if receiver is None else _METHODS):
        if receiver is not None:
            context.check(receiver)
        # The arguments go unchecked: those of a misspelt macro would use a variable that nothing binds.
        return _unknown(context, node, name)
    if name == "has":
        return check_has(context, node)
    if receiver is not None and name in MACROS:
        return check_macro(context, node, receiver)
    nodes = node.arguments if receiver is None else (receiver, *node.arguments)
    values = [context.check(argument) for argument in nodes]
    if name in LIST_METHODS and not (name == "reverse" and values[0].type.kind == "string"):
        return check_list_method(context, node, nodes, values)
    return apply(context, node, name, nodes, values)


def _is_namespace(context: Context, prefix: str, name: str) -> bool:
    if prefix not in _NAMESPACES:
        return False
    return f"{prefix}.{name}" in _GLOBALS or (prefix not in context.scope and context.slot_of(prefix) is None)


def _unknown(context: Context, node: Call, name: str) -> Typed:
    if name in _METHODS:
        message, help = f"`{name}` is a method", f"write `x.{name}(...)`"
    elif name in _GLOBALS:
        message, help = f"`{name}` is not a method", f"write `{name}(x)`"
    else:
        likely = _OTHER_LANGUAGES.get(name) or closest(name, _METHODS | _GLOBALS)
        message, help = f"there is no function {ticked(name)}", f"did you mean `{likely}`?" if likely else ""
    return context.report("unknown-function", node.function, message, help or None)
