"""Canonical CEL. Lock digests are taken over this text, so a change here changes every project's digests."""

import re
from collections.abc import Iterable

from capgate.compiler.cel.lexer import KEYWORDS
from capgate.compiler.cel.syntax import Call, ListLiteral, Literal, MapLiteral, Name, Node, Operation, Select

_CONDITIONAL, _OR, _AND, _RELATION, _SUM, _PRODUCT, _UNARY, _MEMBER = range(8)
_BINDING = {
    "?:": _CONDITIONAL,
    "||": _OR,
    "&&": _AND,
    **dict.fromkeys(("==", "!=", "<", "<=", ">", ">=", "in"), _RELATION),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
    "[]": _MEMBER,
}
_ESCAPES = {"\\": r"\\", "'": r"\'", "\n": r"\n", "\r": r"\r", "\t": r"\t"}
# Controls, and characters that hide or reorder text. The ranges are fixed: `str.isprintable` varies with Python.
_ESCAPED_IN_STRINGS = re.compile(r"[\\'\x00-\x1f\x7f-\xa0\xad\u061c\u200b-\u200f\u2028-\u202f\u2060-\u206f\ufeff]")
_ESCAPED_IN_BYTES = re.compile(r"[\\'\x00-\x1f\x7f-\xff]")


def canonical(node: Node) -> str:
    match node:
        case Name(name):
            return "." + _field(name[1:]) if name.startswith(".") else name
        case Select(operand, field):
            return f"{_within(operand, _MEMBER)}.{_field(field.name)}"
        case Literal():
            return _literal(node)
        case Operation():
            return _operation(node)
        case Call(receiver, function, arguments):
            before = "" if receiver is None else _within(receiver, _MEMBER) + "."
            return f"{before}{_field(function.name)}({_commas(arguments)})"
        case ListLiteral(items):
            return f"[{_commas(items)}]"
        case MapLiteral(entries):
            return "{" + ", ".join(f"{canonical(key)}: {canonical(value)}" for key, value in entries) + "}"
    raise TypeError(f"cannot print {type(node).__name__}")


def _commas(nodes: Iterable[Node]) -> str:
    return ", ".join(map(canonical, nodes))


def _field(name: str) -> str:
    return name if name.isidentifier() and name not in KEYWORDS else f"`{name}`"


def _binding(node: Node) -> int:
    if isinstance(node, Operation):
        return _UNARY if len(node.operands) == 1 else _BINDING[node.operator]
    negative = isinstance(node, Literal) and node.kind in ("int", "double") and str(node.value).startswith("-")
    return _UNARY if negative else _MEMBER


def _within(node: Node, binding: int) -> str:
    return canonical(node) if _binding(node) >= binding else f"({canonical(node)})"


def _operation(node: Operation) -> str:
    first, *rest = node.operands
    if not rest:
        return node.operator + _within(first, _UNARY)
    if node.operator == "[]":
        return f"{_within(first, _MEMBER)}[{canonical(rest[0])}]"
    if node.operator == "?:":
        return f"{_within(first, _OR)} ? {_within(rest[0], _OR)} : {canonical(rest[1])}"
    binding = _BINDING[node.operator]
    return f" {node.operator} ".join([_within(first, binding), *(_within(other, binding + 1) for other in rest)])


def _literal(node: Literal) -> str:
    match node.kind:
        case "string":
            return "'" + _ESCAPED_IN_STRINGS.sub(_escape, node.value) + "'"
        case "bytes":
            return "b'" + _ESCAPED_IN_BYTES.sub(_escape, node.value.decode("latin-1")) + "'"
        case "uint":
            return f"{node.value}u"
        case "null":
            return "null"
    return str(node.value).lower()


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return _ESCAPES.get(match[0]) or (f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}")
