"""Parses with cel-python's grammar. Importing `celpy` itself would load its interpreter, which nothing here uses."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TypedDict

from capgate.compiler.cel.lexer import Token, tokenize
from capgate.compiler.cel.problems import InvalidExpression, Problem, syntax_error
from capgate.compiler.cel.syntax import Call, ListLiteral, Literal, MapLiteral, Name, Node, Operation, Select
from capgate.text import ticked

if TYPE_CHECKING:
    from lark import Lark

MAX_SOURCE_LENGTH = 20_000
MAX_DEPTH = 64

_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERAND_ENDS = frozenset({"IDENT", "LITERAL", *_CLOSERS.values()})
_WORDS_FOR_OPERATORS = {"and": "write `&&` for and", "or": "write `||` for or", "not": "write `!(...)` for not"}


def require_short(text: str, end: int) -> None:
    if len(text) > MAX_SOURCE_LENGTH:
        raise too_complex(f"the expression is longer than {MAX_SOURCE_LENGTH:,} characters", 0, end)


def too_complex(message: str, start: int, end: int) -> InvalidExpression:
    return InvalidExpression(Problem("too-complex", message, start, end, "split it up with `let`"))


@lru_cache(maxsize=4096)
def parse(source: str) -> Node:
    from lark.exceptions import UnexpectedToken

    require_short(source, len(source))
    tokens = tokenize(source)
    if not tokens:
        raise syntax_error("the expression is empty", 0, len(source))
    grammar, terminals = _grammar()
    parser: Any = grammar.parse_interactive("")
    for token in _without_trailing_commas(tokens):
        try:
            parser.feed_token(Token(terminals[token.type], *token[1:]))
        except UnexpectedToken:
            text = source[token.start : token.end]
            help = _WORDS_FOR_OPERATORS.get(text.lower())
            raise syntax_error(f"unexpected {ticked(text)}", token.start, token.end, help) from None
    try:
        node: Node = parser.feed_token(Token("$END", "", len(source), len(source)))
    except UnexpectedToken:
        raise _unfinished(tokens) from None
    return node


def _unfinished(tokens: list[Token]) -> InvalidExpression:
    opened = []
    for token in tokens:
        if token.type in _CLOSERS:
            opened.append(token)
        elif token.type in _CLOSERS.values():
            opened.pop()
    if opened and tokens[-1].type in _OPERAND_ENDS:
        last = opened[-1]
        return syntax_error(f"this `{last.type}` is never closed", last.start, last.end, f"add `{_CLOSERS[last.type]}`")
    return syntax_error("the expression ends too soon", tokens[-1].start, tokens[-1].end)


def _without_trailing_commas(tokens: list[Token]) -> Iterator[Token]:
    """CEL allows one at the end of a list or map literal, and the grammar does not."""
    in_literal = []
    previous = ""
    for token, following in zip(tokens, [*(token.type for token in tokens[1:]), ""], strict=True):
        if token.type in _CLOSERS:
            in_literal.append(token.type != "(" and previous not in _OPERAND_ENDS)
        elif token.type in _CLOSERS.values():
            del in_literal[-1:]
        trailing = token.type == "," and previous in _OPERAND_ENDS and following in ("]", "}")
        if not (trailing and in_literal and in_literal[-1]):
            yield token
        previous = token.type


@cache
def _grammar() -> tuple["Lark", dict[str, str]]:
    """The parser, and the grammar's terminal for each type of token."""
    from lark import Lark

    package = find_spec("celpy")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("cel-python is not installed", name="celpy")
    text = Path(package.origin).with_name("cel.lark").read_text(encoding="utf-8")
    # Lark is slow to read comments and patterns, and our lexer replaces the patterns, which all follow the rules.
    rules = re.sub(r"(?m)^//.*\n", "", text).partition("\nINT_LIT")[0]
    declared = " ".join(sorted(set(re.findall(r"\b(?:[A-Z]+_LIT|IDENT)\b", rules))))
    grammar = Lark(
        f"{rules}\n%declare {declared}\n",
        start="expr",
        parser="lalr",
        lexer="basic",
        keep_all_tokens=True,
        maybe_placeholders=False,
        transformer=_Reductions(),
    )
    symbols = {terminal.pattern.value: terminal.name for terminal in grammar.terminals}
    return grammar, {**symbols, "IDENT": "IDENT", "LITERAL": "STRING_LIT"}


class _Place(TypedDict):
    start: int
    end: int
    depth: int


def _around(parts: list[Any], *inner: Node) -> _Place:
    """The place of a node that spans `parts` and holds `inner`."""
    start, end = parts[0].start, parts[-1].end
    depth = 1 + max((node.depth for node in inner), default=0)
    if depth > MAX_DEPTH:
        raise too_complex(f"the expression is nested more than {MAX_DEPTH} deep", start, end)
    return {"start": start, "end": end, "depth": depth}


def _name(tokens: list[Token]) -> Name:
    return Name("".join(token.value for token in tokens), start=tokens[0].start, end=tokens[-1].end)


def _enclosed(parts: list[Any]) -> tuple[Node, ...]:
    """The nodes between the brackets that end `parts`."""
    return tuple(parts[-2]) if isinstance(parts[-2], list) else ()


class _Reductions:
    """Lark calls the method named after each rule as it reduces it, so deep nesting needs no recursion."""

    def __default__(self, rule: str, parts: list[Any], meta: object) -> Any:
        """An operator with its left operand, or a repetition, whose `children` Lark splices into its parent."""
        return SimpleNamespace(children=parts) if rule.startswith("_") else parts

    def member(self, parts: list[Any]) -> Any:
        return parts[0]

    primary = member

    def expr(self, parts: list[Any]) -> Any:
        return parts[0] if len(parts) == 1 else Operation("?:", tuple(parts[::2]), **_around(parts, *parts[::2]))

    def conditionalor(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        operator = parts[1].value
        operands: list[Node] = []
        for side in parts[::2]:
            operands += side.operands if isinstance(side, Operation) and side.operator == operator else [side]
        return Operation(operator, tuple(operands), **_around(parts, *operands))

    conditionaland = conditionalor

    def relation(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        (left, operator), right = parts
        return Operation(operator.value, (left, right), **_around([left, right], left, right))

    addition = multiplication = relation

    def unary(self, parts: list[Any]) -> Any:
        if len(parts) == 1:
            return parts[0]
        (operator,), operand = parts
        if operator.value == "-" and isinstance(operand, Literal):
            if operand.kind == "int" and operand.value >= 0:
                return replace(operand, value=-operand.value, start=operator.start)
            if operand.kind == "double" and not operand.value.startswith("-"):
                return replace(operand, value="-" + operand.value, start=operator.start)
        return Operation(operator.value, (operand,), **_around([operator, operand], operand))

    def member_dot(self, parts: list[Any]) -> Node:
        return Select(parts[0], _name(parts[2:]), **_around(parts, parts[0]))

    def member_dot_arg(self, parts: list[Any]) -> Node:
        arguments = _enclosed(parts)
        return Call(parts[0], _name(parts[2:3]), arguments, **_around(parts, parts[0], *arguments))

    def member_index(self, parts: list[Any]) -> Node:
        return Operation("[]", (parts[0], parts[2]), **_around(parts, parts[0], parts[2]))

    def member_object(self, parts: list[Any]) -> Node:
        help = "write a record as a map: `{'name': value}`"
        raise syntax_error("protobuf messages are not supported", parts[0].start, parts[-1].end, help)

    def ident(self, parts: list[Any]) -> Node:
        return _name(parts)

    dot_ident = ident

    def ident_arg(self, parts: list[Any]) -> Node:
        arguments = _enclosed(parts)
        return Call(None, _name(parts[:1]), arguments, **_around(parts, *arguments))

    def dot_ident_arg(self, parts: list[Any]) -> Node:
        return replace(self.ident_arg(parts[1:]), start=parts[0].start)

    def paren_expr(self, parts: list[Any]) -> Any:
        return replace(parts[1], start=parts[0].start, end=parts[2].end)

    def list_lit(self, parts: list[Any]) -> Node:
        items = _enclosed(parts)
        return ListLiteral(items, **_around(parts, *items))

    def map_lit(self, parts: list[Any]) -> Node:
        flat = _enclosed(parts)
        return MapLiteral(tuple(zip(flat[::2], flat[1::2], strict=True)), **_around(parts, *flat))

    def exprlist(self, parts: list[Any]) -> list[Node]:
        return parts[::2]

    mapinits = exprlist

    def literal(self, parts: list[Any]) -> Node:
        return Literal(*parts[0].value, start=parts[0].start, end=parts[0].end)
