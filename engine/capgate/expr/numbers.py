"""Arithmetic and conversions of ints, uints, doubles and decimals."""

import decimal
import math
import re
from collections.abc import Callable
from decimal import Decimal

from capgate.expr.errors import CostExceeded, EvaluationError
from capgate.expr.kinds import UInt

INT_MIN, INT_MAX, UINT_MAX = -(2**63), 2**63 - 1, 2**64 - 1
MAX_DIGITS = 1000
"""Of a decimal, and the most that its exponent may be."""
QUOTIENT_DIGITS = 50

_INTEGER = re.compile(r"([+-]?)0*([0-9]{1,20})")
_NUMBER = re.compile(r"[+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]{1,9})?")
_NOT_FINITE = re.compile(r"[+-]?(?:inf|infinity|nan)", re.IGNORECASE | re.ASCII)


def _context(digits: int, *traps: type[decimal.DecimalException]) -> decimal.Context:
    """Our own, because the thread's context belongs to the application."""
    always = [decimal.InvalidOperation, decimal.DivisionByZero, decimal.Overflow, decimal.Underflow]
    return decimal.Context(digits, decimal.ROUND_HALF_UP, -MAX_DIGITS, MAX_DIGITS, clamp=0, traps=[*always, *traps])


_EXACT = _context(MAX_DIGITS, decimal.Inexact)
_ROUNDING = _context(MAX_DIGITS)
_QUOTIENT = _context(QUOTIENT_DIGITS)


def as_int(value: int) -> int:
    if INT_MIN <= value <= INT_MAX:
        return value
    raise EvaluationError("an int overflowed")


def as_uint(value: int) -> UInt:
    if 0 <= value <= UINT_MAX:
        return UInt(value)
    raise EvaluationError("a uint overflowed")


def quotient(left: int, right: int) -> int:
    """Truncated towards zero, where Python's `//` rounds down."""
    if right == 0:
        raise EvaluationError("division by zero")
    whole = abs(left) // abs(right)
    return whole if (left < 0) == (right < 0) else -whole


def remainder(left: int, right: int) -> int:
    return left - as_int(quotient(left, right)) * right


def divide_doubles(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _decimal_operation(name: str, operation: Callable[..., Decimal]) -> Callable[..., Decimal]:
    def apply(*operands: object) -> Decimal:
        try:
            result = operation(*operands)
        except (decimal.Inexact, decimal.Overflow):
            raise CostExceeded(name) from None
        if not result.is_finite():
            raise EvaluationError("a decimal is not finite")
        return result if result else result.copy_abs()

    return apply


add_decimals = _decimal_operation("+", _EXACT.add)
subtract_decimals = _decimal_operation("-", _EXACT.subtract)
multiply_decimals = _decimal_operation("*", _EXACT.multiply)
negate_decimal = _decimal_operation("-", _EXACT.minus)
abs_decimal = _decimal_operation("math.abs", _EXACT.abs)
as_decimal = _decimal_operation("decimal", _EXACT.create_decimal)
_divide = _decimal_operation("/", _QUOTIENT.divide)
_quantize = _decimal_operation("round", _ROUNDING.quantize)


def divide_decimals(left: Decimal | int, right: Decimal | int) -> Decimal:
    if not right:
        raise EvaluationError("division by zero")
    return _divide(left, right)


def round_decimal(value: Decimal | int, places: int) -> Decimal:
    if abs(places) > MAX_DIGITS:
        raise CostExceeded("round")
    rounded = _quantize(value, Decimal((0, (1,), -places)))
    return rounded if places >= 0 else _quantize(rounded, 1)


def round_double(value: float, places: int) -> float:
    """Rounds the digits that the double prints as, so that 2.675 gives 2.68."""
    return float(round_decimal(double_to_decimal(value), places)) if math.isfinite(value) else value


def round_int(value: int, places: int) -> int:
    return as_int(int(round_decimal(value, min(places, 0))))


def double_to_decimal(value: float) -> Decimal:
    return as_decimal(repr(value))


def double_to_int(value: float) -> int:
    if not INT_MIN < value < 2.0**63:
        raise EvaluationError("an int overflowed")
    return int(value)


def truncate_to_uint(value: float | Decimal) -> UInt:
    if not 0 <= value <= UINT_MAX:
        raise EvaluationError("a uint overflowed")
    return UInt(value)


def parse_integer(text: str) -> int:
    # Python's own parsers also take spaces, underscores and the digits of other scripts.
    if not (match := _INTEGER.fullmatch(text)):
        raise EvaluationError("the string is not a whole number")
    return int(match[1] + match[2])


def parse_double(text: str) -> float:
    if _NOT_FINITE.fullmatch(text) or (_NUMBER.fullmatch(text) and math.isfinite(float(text))):
        return float(text)
    raise EvaluationError("the string is not a double")


def parse_decimal(text: str) -> Decimal:
    if not _NUMBER.fullmatch(text):
        raise EvaluationError("the string is not a decimal")
    return as_decimal(text)


def decimal_text(value: Decimal) -> str:
    return format(as_decimal(value), "f")


def double_text(value: float) -> str:
    """The shortest digits that read back as the value, laid out like C's `%g`."""
    shortest = _EXACT.normalize(Decimal(repr(value)))
    if not shortest.is_finite() or -4 <= shortest.adjusted() < 6:
        return format(shortest, "f")
    digits, exponent = format(shortest, "e").split("e")
    return f"{digits}e{int(exponent):+03d}"
