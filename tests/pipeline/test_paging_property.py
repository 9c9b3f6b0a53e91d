"""A paged read returns exactly the rows that the policies allow one by one, in the declared order."""

import asyncio
import json
from datetime import date
from decimal import Decimal

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import capgate
from support.offices import CAROL, Office, compiled, model, policy, reading, row_policy, rule, timestamp_column

FIND = "lab.leaf.find"
TABLES = """
CREATE TABLE roots (id INTEGER PRIMARY KEY, tenant_id VARCHAR(9) NOT NULL, {columns});
CREATE TABLE twigs (id INTEGER PRIMARY KEY, tenant_id VARCHAR(9) NOT NULL, parent INTEGER, {columns});
CREATE TABLE leaves (
  a INTEGER, b VARCHAR(9), tenant_id VARCHAR(9) NOT NULL, parent INTEGER, {columns}, PRIMARY KEY (a, b)
)
"""
COLUMNS = "n INTEGER, s VARCHAR(9), d NUMERIC(6,2), f BOOLEAN, due DATE, seen {timestamp}"
FIELDS = {
    name: kind | {"nullable": True}
    for name, kind in {
        "n": {"type": "integer"},
        "s": {"type": "string"},
        "d": {"type": "decimal", "precision": 6, "scale": 2},
        "f": {"type": "boolean"},
        "due": {"type": "date"},
        "seen": {"type": "timestamp"},
    }.items()
}
# In ascending order. Databases order mixed case differently, so the strings have only one.
VALUES = {
    "n": [-1, 0, 7, 10],
    "s": ["", "a", "ab", "b"],
    "d": [Decimal("-0.10"), Decimal("0.10"), Decimal("2.00"), Decimal("10.50")],
    "f": [False, True],
    "due": [date(2029, 12, 31), date(2030, 1, 1)],
    "seen": ["2030-01-01T00:00:00", "2030-01-01T00:00:00.000001", "2030-01-01T10:00:00"],
}
_TIMES = [f"timestamp('2030-01-01T{time}')" for time in ("00:00:00Z", "00:00:00.000001Z", "11:00:00+01:00")]
OPERANDS = {
    "n": ["0", "7", "caller.attributes.customer_id", "(record.n + 0)", "6.5"],
    "s": ["''", "'a'", "'A'", "'ab'", "caller.user"],
    "d": ["0.1", "2", "0.105", "10.5"],
    "due": _TIMES,
    "seen": [*_TIMES, "record.due"],
}
OTHER_ATOMS = [
    "record.f",
    "record.f == false",
    "record.f != true",
    "record.n in [0, 7]",
    "record.n in [0, 7].filter(x, x > 7)",
    "record.s in ['a', 'B', '']",
    "record.d in [0.1, 2.0]",
    "record.s.startsWith('a')",
    "record.s.contains('b')",
    "'customer' in caller.roles",
    "'boss' in caller.roles",
    "1 / (caller.attributes.customer_id - 7) == 0",
    *(f"record.{name} {operator} null" for name in FIELDS for operator in ("==", "!=")),
]


@st.composite
def comparisons(draw):
    name = draw(st.sampled_from(list(OPERANDS)))
    left, right = draw(st.permutations([f"record.{name}", draw(st.sampled_from(OPERANDS[name]))]))
    return f"{left} {draw(st.sampled_from(['!=', '<', '<=', '>', '>=', '==']))} {right}"


def joined(template, *parts):
    return st.builds(template.format, *parts)


conditions = st.recursive(
    comparisons() | st.sampled_from(OTHER_ATOMS),
    lambda inner: st.one_of(
        joined("!({})", inner),
        joined("({} || {})", inner, inner),
        joined("!({} && {})", inner, inner),
        joined("({} && {})", inner, inner),
        joined("({} ? {} : {})", inner, inner, inner),
    ),
    max_leaves=4,
)
rules = st.fixed_dictionaries({"that": conditions}, optional={"when": conditions})


def through(parent):
    link = {"through": st.just({"object": parent, "match": {"parent": "id"}})}
    return st.fixed_dictionaries(link, optional={"when": conditions})


policies = st.one_of(
    rules.map(lambda drawn: [row_policy("own", "lab/leaf", **drawn)]),
    rules.map(lambda drawn: [policy("own", FIND, rule(**drawn))]),
    st.builds(
        lambda leaf, twig: [row_policy("leaf", "lab/leaf", **leaf), row_policy("twig", "lab/twig", **twig)],
        through("lab/twig"),
        rules,
    ),
    st.builds(
        lambda leaf, twig, root: [
            row_policy("leaf", "lab/leaf", **leaf),
            row_policy("twig", "lab/twig", **twig),
            row_policy("root", "lab/root", **root),
        ],
        through("lab/twig"),
        through("lab/root"),
        rules,
    ),
)
orderings = st.lists(
    st.tuples(st.sampled_from([*FIELDS, "a", "b"]), st.booleans()), max_size=3, unique_by=lambda term: term[0]
)
FILTERS = [
    ({}, lambda row: True),
    ({"n": None}, lambda row: row["n"] is None),
    ({"f": True}, lambda row: row["f"] is True),
    ({"s": "A"}, lambda row: "a" in (row["s"] or "")),
    ({"d": {"from": "0.1", "to": "2"}}, lambda row: row["d"] in VALUES["d"][1:3]),
    ({"seen": {"from": "2030-01-01T01:00:00.000001+01:00"}}, lambda row: row["seen"] in VALUES["seen"][1:]),
]


def fill(database, random):
    """Returns the leaves. Few distinct values make ties; some parents are missing or another tenant's."""

    def insert(table, keys, **more):
        choices = {name: [None, *values] for name, values in VALUES.items()} | more
        choices["tenant_id"] = ["acme"] * 7 + ["globex"]
        rows = [key | {name: random.choice(values) for name, values in choices.items()} for key in keys]
        values = ", ".join(f"({', '.join(map(literal, row.values()))})" for row in rows)
        database.run(f"DELETE FROM {table}; INSERT INTO {table} ({', '.join(rows[0])}) VALUES {values}")
        return rows

    ids, parents = [{"id": n} for n in range(1, 9)], [None, *range(1, 10)]
    insert("roots", ids)
    insert("twigs", ids, parent=parents)
    return insert("leaves", [{"a": a, "b": b} for a in (-1, 0, 2, 10) for b in ("", "a", "aa", "b")], parent=parents)


def literal(value):
    if isinstance(value, str | date):
        return f"'{value}'".replace("T", " ")
    return "NULL" if value is None else str(value)


def documents(order):
    linked, tenant = FIELDS | {"parent": {"type": "integer", "nullable": True}}, {"column": "tenant_id"}
    return [
        model("lab/root", "roots", {"id": "integer"} | FIELDS, tenant=tenant),
        model("lab/twig", "twigs", {"id": "integer"} | linked, tenant=tenant),
        model("lab/leaf", "leaves", {"a": "integer", "b": "string"} | linked, tenant=tenant, key=["a", "b"]),
        reading(
            FIND,
            "lab/leaf",
            allowedFields=["n", "f", "s", "d", "seen"],
            match={"s": "contains", "d": "range", "seen": "range"},
            orderBy=["-" * descending + name for name, descending in order],
            returns=["a"],
        ),
    ]


def in_order(rows, order):
    """Null comes before every value, and the key breaks ties."""
    for name, descending in reversed([*order, ("a", False), ("b", False)]):
        rows = sorted(rows, key=lambda row, name=name: (row[name] is not None, row[name]), reverse=descending)
    return rows


def record_id(row):
    return json.dumps([row["a"], row["b"]], separators=(",", ":"))


async def may_read(office, row):
    try:
        return bool((await office.read(FIND, record=record_id(row), by=CAROL))["items"])
    except capgate.CallError as error:
        assert error.code in ("RECORD_NOT_FOUND", "POLICY_DENIED", "POLICY_ERROR", "FORBIDDEN")
        return False


def test_a_paged_read_returns_exactly_the_rows_that_are_allowed_one_by_one(database, tmp_path):
    database.run(TABLES.format(columns=COLUMNS.format(timestamp=timestamp_column(database))))
    asyncio.run(capgate.migrate(database.url))
    partly_allowed = []

    async def check(snapshot, leaves, order, limit):
        async with capgate.open_gateway(snapshot, database.url) as gateway:
            office = Office(gateway, database, tmp_path, snapshot)
            verdicts = await asyncio.gather(*(may_read(office, row) for row in leaves))
            allowed = in_order([row for row, verdict in zip(leaves, verdicts, strict=True) if verdict], order)
            partly_allowed.append(0 < len(allowed) < sum(row["tenant_id"] == "acme" for row in leaves))
            for filters, passes in FILTERS:
                try:
                    paged = await office.read_all(FIND, filters, by=CAROL, limit=limit)
                except capgate.CallError as error:
                    # A Policy that does not mention the record refuses the whole call.
                    assert error.code in ("POLICY_DENIED", "POLICY_ERROR")
                    paged = []
                assert paged == [record_id(row) for row in allowed if passes(row)], filters

    @settings(max_examples=120, suppress_health_check=[HealthCheck.too_slow])
    @given(policies, orderings, st.integers(1, 5), st.randoms(use_true_random=True))
    def holds(limiting, order, limit, random):
        snapshot = compiled(tmp_path / "project", [*documents(order), *limiting])
        asyncio.run(check(snapshot, fill(database, random), order, limit))

    holds()
    assert sum(partly_allowed) > len(partly_allowed) / 3, "the generated policies are too plain to show anything"
