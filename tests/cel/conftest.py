"""A small shop: the types that expressions are checked against, and values for them."""

import json
from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from capgate.compiler.cel import InvalidExpression, check
from capgate.expr import Expression
from capgate.expr.types import BOOL, DECIMAL, DOUBLE, INT, JSON, STRING, TIMESTAMP, Choices, Type, list_of
from capgate.values.canonical import OpaqueJson


class Row(dict):
    pass


def nullable(t):
    return replace(t, nullable=True)


def one_of(noun, *values):
    return replace(STRING, choices=Choices(noun, frozenset(values)))


def row_type(name, fields):
    return Type("record", name=name, is_row=True, fields=fields)


ADDRESS = {"city": STRING, "zip": STRING}
ORDER = row_type("shop/order", {
    "id": INT, "status": one_of("value", "open", "shipped"), "total": DECIMAL, "weight": DOUBLE, "paid": BOOL,
    "discount": nullable(DECIMAL), "phone": nullable(STRING), "First Name": STRING, "meta": JSON, "placed": TIMESTAMP,
    "address": Type("record", name="shop/order.address", fields=ADDRESS),
})  # fmt: skip
REFUND = row_type("shop/refund", {"id": INT, "amount": DECIMAL, "fee": nullable(DECIMAL)})
LINE = Type(
    "record", name="args.lines", fields={"sku": STRING, "count": INT}, optional=frozenset({"count"}), needs_has=True
)
SCOPE = {
    "record": ORDER,
    "refunds": list_of(REFUND),
    "last": nullable(REFUND),
    "now": TIMESTAMP,
    "args": Type("record", name="args", optional=frozenset({"note", "limit"}), needs_has=True, fields={
        "amount": DECIMAL, "count": INT, "note": STRING, "limit": nullable(INT), "lines": list_of(LINE),
        "address": Type("record", name="args.address", fields=ADDRESS),
    }),
    "caller": Type("record", name="caller", fields={
        "user": STRING,
        "roles": list_of(one_of("role", "support", "supervisor")),
        "permissions": list_of(one_of("permission", "order.read")),
    }),
}  # fmt: skip


class Shop:
    def __init__(self):
        self.scope = dict(SCOPE)
        self.env = {
            "record": Row({
                "id": 7, "status": "open", "total": Decimal("30.10"), "weight": 1.5, "paid": True, "discount": None,
                "phone": None, "First Name": "Ada", "meta": OpaqueJson({"a": 1}),
                "placed": datetime.fromisoformat("2030-01-01T01:00:00+01:00"), "address": {"city": "Oslo", "zip": "1"},
            }),
            "refunds": [Row(id=1, amount=Decimal("0.20"), fee=None), Row(id=2, amount=Decimal("0.10"), fee=Decimal(1))],
            "last": None,
            "now": datetime(2030, 1, 2, tzinfo=UTC),
            "args": {"amount": Decimal("5.00"), "count": 3, "lines": [{"sku": "a", "count": 2}, {"sku": "b"}]},
            "caller": {"user": "alice", "roles": ("support",), "permissions": ()},
        }  # fmt: skip

    def check(self, source, **options):
        return check(source, self.scope, **options)

    def problems(self, source, **options):
        with pytest.raises(InvalidExpression) as raised:
            self.check(source, **options)
        return raised.value.problems

    def evaluate(self, source, **options):
        """By way of JSON, as an expression reaches the server."""
        expression = self.check(source, **options).expression
        return Expression(expression.text, json.loads(json.dumps(expression.tree, allow_nan=False))).evaluate(self.env)


@pytest.fixture
def shop():
    return Shop()
