"""Splits source into the terminals of cel-python's grammar.

Its own lexer reads `x inner` as `x in ner`, loses the positions of `true` and `false`, ends raw strings in the wrong
place and leaves escapes undecoded.
"""

import re
from decimal import Decimal
from typing import Any, NamedTuple

from capgate.compiler.cel.problems import syntax_error
from capgate.text import ticked

KEYWORDS = frozenset({"true", "false", "null", "in"})
_RESERVED = frozenset({
    "as", "break", "const", "continue", "else", "for", "function", "if", "import", "let", "loop", "package",
    "namespace", "return", "var", "void", "while",
})  # fmt: skip

_TOKEN = re.compile(
    r"""
      (?P<skip>   [\t\n\f\r ]+ | //[^\n]* )
    | (?P<text>   [bB]?[rR] (?: '''.*?''' | \"\"\".*?\"\"\" | '(?!'')[^'\n\r]*' | "(?!"")[^"\n\r]*" )
                | [bB]? (?: '''(?:\\.|[^\\])*?''' | \"\"\"(?:\\.|[^\\])*?\"\"\"
                          | '(?!'')(?:\\.|[^\\'\n\r])*+' | "(?!"")(?:\\.|[^\\"\n\r])*+" ) )
    | (?P<word>   [A-Za-z_]\w* )
    | (?P<double> (?: \d*\.\d+ (?:[eE][+-]?\d+)? | \d+[eE][+-]?\d+ ) (?!\w) )
    | (?P<int>    (?: 0[xX][0-9a-fA-F]+ | \d+ ) [uU]? (?!\w) )
    | (?P<quoted> `[\w./ -]+` )
    | (?P<symbol> && | \|\| | [<>=!]= | [-+*/%!<>?:.,()\[\]{}] )
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ESCAPE = re.compile(r"\\(?:[0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_NAMED_ESCAPES = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_SURROGATE = re.compile("[\ud800-\udfff]")
_MAX_NUMBER_LENGTH = 200
_MISTAKES = {
    "=": "compare with `==`",
    "&": "write `&&` for and",
    "|": "write `||` for or",
    "#": "a comment starts with `//`",
    **dict.fromkeys("‘’“”", "use straight quotes"),
}


class Token(NamedTuple):
    type: str
    """A terminal of the grammar, or the text of a symbol."""
    value: Any
    start: int
    end: int


def tokenize(source: str) -> list[Token]:
    if found := _SURROGATE.search(source):
        raise syntax_error("the expression is not valid Unicode", *found.span())
    tokens: list[Token] = []
    position = 0
    while position < len(source):
        match = _TOKEN.match(source, position)
        if match is None:
            raise _unreadable(source, position)
        if match.lastgroup != "skip":
            after_dot = bool(tokens) and tokens[-1].type == "."
            tokens.append(Token(*_read(match, after_dot), position, match.end()))
        position = match.end()
    return tokens


def _unreadable(source: str, position: int) -> Exception:
    char = source[position]
    if char in "'\"":
        return syntax_error("this string is never closed", position, len(source), f"end it with {ticked(char)}")
    if number := re.compile(r"[0-9][\w.]*").match(source, position):
        return syntax_error(f"{ticked(number[0])} is not a number", *number.span())
    return syntax_error(f"unexpected {ticked(char)}", position, position + 1, _MISTAKES.get(char))


def _read(match: re.Match[str], after_dot: bool) -> tuple[str, Any]:
    """The terminal and the value. Every literal is given to the grammar as one terminal, with its kind and value."""
    text = match[0]
    match match.lastgroup:
        case "word" if text in ("true", "false"):
            return "LITERAL", ("bool", text == "true")
        case "word" if text == "null":
            return "LITERAL", ("null", None)
        case "word" if text in _RESERVED and not after_dot:
            raise syntax_error(f"{ticked(text)} is a reserved word", *match.span())
        case "word" if text != "in":
            return "IDENT", text
        case "quoted" if after_dot:
            return "IDENT", text[1:-1]
        case "quoted":
            raise syntax_error("only a field's name can be in backticks", *match.span(), "quote a string with `'`")
        case "text":
            return "LITERAL", _text(text, match.start())
        case "int" | "double":
            return "LITERAL", _number(match)
    return text, text


def _number(match: re.Match[str]) -> tuple[str, Any]:
    text = match[0].lower()
    if len(text) > _MAX_NUMBER_LENGTH or (match.lastgroup == "double" and re.search(r"e[+-]?0*[1-9]\d{3}", text)):
        raise syntax_error(f"{ticked(match[0])} is out of range", *match.span())
    if match.lastgroup == "int":
        return "uint" if text.endswith("u") else "int", int(text.removesuffix("u"), 16 if "x" in text else 10)
    # One spelling for each value and scale, because `1.50` and `1.5` differ as decimals.
    digits = str(Decimal(text)).lower().replace("+", "")
    return "double", digits + "e0" if digits.isdigit() else digits


def _text(literal: str, start: int) -> tuple[str, str | bytes]:
    quoted = literal.lstrip("bBrR")
    prefix = literal[: -len(quoted)].lower()
    quotes = 3 if quoted.startswith(("'''", '"""')) else 1
    body, is_bytes = quoted[quotes:-quotes], "b" in prefix
    pieces, position = [], 0
    for escape in () if "r" in prefix else _ESCAPE.finditer(body):
        decoded = _unescape(escape[0], is_bytes)
        if decoded is None:
            at = start + len(prefix) + quotes + escape.start()
            help = "double the backslash, or write a raw string: `r'...'`"
            raise syntax_error(f"{ticked(escape[0])} is not a valid escape", at, at + len(escape[0]), help)
        pieces += [body[position : escape.start()].encode(), decoded]
        position = escape.end()
    encoded = b"".join([*pieces, body[position:].encode()])
    return ("bytes", encoded) if is_bytes else ("string", encoded.decode())


def _unescape(escape: str, is_bytes: bool) -> bytes | None:
    letter = escape[1]
    if len(escape) == 2:
        return _NAMED_ESCAPES[letter].encode() if letter in _NAMED_ESCAPES else None
    code = int(escape[1:], 8) if letter.isdigit() else int(escape[2:], 16)
    if is_bytes:
        return None if letter in "uU" else bytes([code])
    return None if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code).encode()
