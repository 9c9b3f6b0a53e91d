"""A project with every field type in every role, and inputs for it that range from right to absurd."""

import json
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

from support.actors import new_key
from support.offices import action, create, model, reading, rule, timestamp_column, update

A_UUID = "123e4567-e89b-12d3-a456-426614174000"
_BOX = {"type": "object", "properties": {"w": {"type": "integer"}, "at": {"type": "timestamp"}}, "required": ["w"]}

TEXTS = [
    *("", " ", "null", "%_\\", "'; --", '"', "\0", "a\0b", "\ud800", "a\udfffb", "\uffff", "\U0010ffff", "😀" * 40),
    *("\u202e\x1b[2J\r\n", "İßǅ", "e\u0301", "%s {0} :x $1", "x" * 41, "é" * 1024, "ß" * 70_000, "%" * 60_000),
]
NUMBERS = [
    *(
        0,
        -1,
        2**15,
        2**31,
        -(2**31) - 1,
        2**53,
        2**63,
        -(2**63),
        10**400,
        0.1,
        -0.0,
        5e-324,
        1e39,
        1.7976931348623157e308,
    ),
    *(float("nan"), float("inf"), "007", "+1", "-0", "٣", "1_0", " 1", "1\n", "0x10", "NaN", "Infinity", ".", "1e"),
    *(str(2**63 - 1), str(-(2**63)), str(2**63), "9" * 199, "9" * 5000, "1e199", "1e999", "1e-199", "0e999", "0e-999"),
    *("99999999.99", "99999999.995", "123456789123456.12345"),
]
TIMES = [
    *("0001-01-01", "9999-12-31", "0000-00-00", "2023-02-29", "10000-01-01", "0999-01-01", "1582-10-10", "2026-W01-1"),
    *("0001-01-01T00:00:00", "0001-01-01T00:00:00Z", "0001-01-01T00:00:00+23:59", "0001-01-02T00:00:00-23:59"),
    *("9999-12-31T23:59:59.999999", "9999-12-31T23:59:59.999999Z", "9999-12-31T23:59:59-23:59", "9999-12-30T23:00:00Z"),
    *("2026-03-29T02:30:00", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z", "1890-01-01T00:00:00Z", "infinity"),
    *("2016-12-31T23:59:60Z", "2026-01-01T24:00:00", "2026-01-01T00:00:00.1234567", "2026-01-01T00:00:00+24:00"),
    *("2026-01-01T00:00:00+00:00:01", "1969-12-31T23:59:59Z", "2038-01-19T03:14:08Z"),
]


def nested(depth, key=None):
    value = 1
    for _ in range(depth):
        value = {key: value} if key else [value]
    return value


SHAPES = [
    *(None, True, False, [], {}, [None], [[]], {"": ""}, {"\ud800": 1}, {"\0": "\0"}, {"$bytes": "zz"}, {"w": None}),
    *(nested(31), nested(33), nested(64), nested(65), nested(64, "w"), nested(150), nested(400, "w"), [0] * 10_001),
    *("[" * 5000, '{"w": 1', "[1, 2]", '["\\ud800", 1]', "[1e999, NaN]", f"[{'9' * 5000}, 1]", "true", A_UUID.upper()),
]
_circle = []
_circle.append(_circle)
ONLY_IN_PYTHON = [
    *(
        b"\xff",
        {1, 2},
        object(),
        1j,
        {1: 2, "a": 3},
        {(1, 2): 3},
        (1, "a"),
        _circle,
        nested(5000),
        10**5000,
        UUID(int=0),
    ),
    *(Decimal("NaN"), Decimal("sNaN"), Decimal("1e999999"), Decimal("1e-999999"), Decimal("0e999999"), Decimal("0.10")),
    *(date.min, date.max, datetime.min, datetime.max, datetime.max.replace(tzinfo=UTC), timedelta(1)),
    *(
        datetime.min.replace(tzinfo=timezone(timedelta(hours=23))),
        datetime(2030, 1, 1, tzinfo=timezone(timedelta(0, 1))),
    ),
]

# The column, the field's type, a right value, and the odd values that are most like one.
FIELDS = {
    "word": ("VARCHAR(40)", {"type": "string"}, "a", TEXTS),
    "prose": ("TEXT", {"type": "string"}, "a", TEXTS),
    "state": ("VARCHAR(10)", {"type": "string", "enum": ["open", "shut"]}, "open", TEXTS),
    "flag": ("BOOLEAN", {"type": "boolean"}, True, SHAPES),
    "ratio": ("DOUBLE PRECISION", {"type": "number"}, 0.5, NUMBERS),
    "small": ("SMALLINT", {"type": "integer"}, 1, NUMBERS),
    "big": ("BIGINT", {"type": "bigint"}, "1", NUMBERS),
    "price": ("NUMERIC(10,2)", {"type": "decimal", "precision": 10, "scale": 2}, "1.50", NUMBERS),
    "due": ("DATE", {"type": "date"}, "2030-01-31", TIMES),
    "seen": ("{zoneless}", {"type": "timestamp"}, "2030-01-31T12:00:00", TIMES),
    "in_oslo": ("{zoneless}", {"type": "timestamp", "zone": "Europe/Oslo"}, "2030-01-31T12:00:00", TIMES),
    "instant": ("{zoned}", {"type": "timestamp"}, "2030-01-31T12:00:00Z", TIMES),
    "token": ("{uuid}", {"type": "uuid"}, A_UUID, TEXTS),
    "tags": ("JSON", {"type": "array", "items": {"type": "string"}}, ["a"], [[each] for each in TEXTS]),
    "box": ("JSON", _BOX, {"w": 1}, [*({"w": each} for each in NUMBERS), *({"w": 1, "at": each} for each in TIMES)]),
    "extra": ("{binary_json}", {"type": "json"}, {"a": 1}, [*SHAPES, *NUMBERS, *TEXTS]),
}
SCALARS = [name for name in FIELDS if name not in ("tags", "box", "extra")]
ORDERED = ["ratio", "small", "big", "price", "due", "seen", "in_oslo", "instant"]
KEYS = {name: [name] for name in ("word", "big", "price", "due", "in_oslo", "token")} | {"pair": ["word", "small"]}


def tables(database):
    native = database.dialect == "postgresql"
    columns = {
        name: column.format(
            zoneless=timestamp_column(database),
            zoned="TIMESTAMPTZ" if native else timestamp_column(database),
            uuid="UUID" if native else "VARCHAR(36)",
            binary_json="JSONB" if native else "JSON",
        )
        for name, (column, *_) in FIELDS.items()
    }
    statements = [
        f"CREATE TABLE samples (id {{serial}}, {', '.join(f'{name} {kind}' for name, kind in columns.items())})",
        "INSERT INTO samples (word, small, price) VALUES ('a', 1, 1), ('b', 2, 2), ('c', 3, 3)",
    ]
    for name, key in KEYS.items():
        parts = "".join(f"{part} {columns[part]} NOT NULL, " for part in key)
        statements.append(f"CREATE TABLE by_{name} ({parts}note VARCHAR(40), PRIMARY KEY ({', '.join(key)}))")
    return ";".join(statements)


def _samples():
    fields = {name: kind | {"nullable": True} for name, (_, kind, *_) in FIELDS.items()}
    every = {"allowedFields": list(FIELDS), "returns": ["id", *FIELDS]}
    yield model("lab/sample", "samples", {"id": {"type": "integer", "readOnly": True}} | fields, history=SCALARS)
    yield action("lab.sample.set", "lab/sample", steps=[update(copy="all")], **every)
    yield action("lab.sample.add", "lab/sample", steps=[create(copy="all")], **every)
    yield reading("lab.sample.equal", "lab/sample", allowedFields=SCALARS, orderBy=["word"], returns=list(FIELDS))
    match = dict.fromkeys(ORDERED, "range") | {"word": "contains", "prose": "contains"}
    yield reading(
        "lab.sample.near", "lab/sample", allowedFields=list(match), match=match, orderBy=["-in_oslo"], returns=["id"]
    )
    # Arguments that reach look-ups, arithmetic and the prompt's summary.
    sums = {"ratio": "args.x_ratio * 2.0", "price": "args.x_price * 3", "big": "args.x_big + 1"}
    sums |= {"in_oslo": "args.x_seen + duration('1h')", "due": "args.x_due", "word": "args.x_word + args.x_word"}
    sums |= {"instant": "args.x_in_oslo - duration('1h')"}
    parameters = {f"x_{name}": FIELDS[name][1] for name in SCALARS}
    yield action(
        "lab.sample.compute",
        "lab/sample",
        parameters=parameters,
        allowedFields=list(parameters),
        requiredFields="all",
        let={f"by_{name}": {"all": "lab/sample", "where": {name: f"args.x_{name}"}} for name in SCALARS},
        require=[rule(f"size(by_{name}) >= 0") for name in SCALARS],
        summary="args.x_prose + string(args.x_instant) + string(args.x_price)",
        steps=[update(compute=sums, add={"small": "args.x_small"}, show=list(sums))],
    )


def _keyed():
    for name, key in KEYS.items():
        fields = {part: FIELDS[part][1] for part in key} | {"note": {"type": "string", "nullable": True}}
        yield model(f"lab/{name}", f"by_{name}", fields, key=key)
        yield action(
            f"lab.{name}.add", f"lab/{name}", allowedFields=key, requiredFields="all", steps=[create(copy="all")]
        )
        yield action(f"lab.{name}.mark", f"lab/{name}", steps=[update(set={"note": "seen"})], returns=key)
        yield reading(f"lab.{name}.list", f"lab/{name}", returns=key)


LAB = [*_samples(), *_keyed()]


def describe(value):
    """Short, and safe for values that have no text of their own."""
    if isinstance(value, dict) and "capabilityCode" in value:
        return "{" + ", ".join(f"{describe(name)}: {describe(item)}" for name, item in value.items()) + "}"
    try:
        text = ascii(value)
    except (ValueError, RecursionError):
        return f"<a {type(value).__name__} too large to show>"
    return text if len(text) < 500 else f"{text[:400]}… ({len(text):,} characters)"


class Inputs:
    """Tool inputs that are right but for one or two places, so that they get past the first check."""

    def __init__(self, random, extra_values=()):
        self.random = random
        self.anything = [*TEXTS, *NUMBERS, *TIMES, *SHAPES, *extra_values]
        self.sealed = ["AAAA"]
        """Cursors and states that the server gave out."""

    def any_value(self):
        value = self.random.choice(self.anything)
        return self.random.choice([value] * 6 + [[value], {"w": value}])

    def value_for(self, name):
        _, _, right, odd = FIELDS[name]
        roll = self.random.random()
        return right if roll < 0.1 else self.random.choice(odd) if roll < 0.75 else self.any_value()

    def damaged_seal(self):
        text = self.random.choice(self.sealed)
        at = self.random.randrange(len(text))
        return self.random.choice([text, text[:at], text[:at] + self.random.choice(TEXTS) + text[at + 1 :]])

    def next(self):
        tool, payload = self._well_formed()
        if tool == "invoke" and self.random.random() < 0.1:
            payload["idempotencyKey"] = f"used-before-{self.random.randrange(8):04}"
        match self.random.randrange(16):
            case 0 | 1:
                payload[self.random.choice([*payload, "recordId", "version", "limit", "cursor"])] = self.any_value()
            case 2:
                payload["cursor"] = self.damaged_seal()
            case 3:
                payload["arguments"] = {self.random.choice(TEXTS): self.any_value()}
        return tool, payload

    def _well_formed(self):
        pick = self.random.choice
        name, key = pick(list(KEYS.items()))
        match pick(
            ["set", "set", "set", "add", "compute", "compute", "equal", "near", "key", "key", "id", "id", "other"]
        ):
            case "set" | "add" as verb:
                field = pick(list(FIELDS))
                return _call("invoke", f"sample.{verb}", {field: self.value_for(field)}, "1" if verb == "set" else None)
            case "compute":
                arguments = {f"x_{field}": FIELDS[field][2] for field in SCALARS}
                field = pick(SCALARS)
                return _call("invoke", "sample.compute", arguments | {f"x_{field}": self.value_for(field)}, "2")
            case "equal":
                field = pick(SCALARS)
                return _call("read", "sample.equal", pick([{field: self.value_for(field)}] * 4 + [{}]))
            case "near":
                field = pick([*ORDERED, "word", "prose"])
                value = self.value_for(field)
                return _call(
                    "read", "sample.near", {field: {pick(["from", "to"]): value} if field in ORDERED else value}
                )
            case "key":
                return _call("invoke", f"{name}.add", {part: self.value_for(part) for part in key})
            case "id":
                pair = json.dumps([pick(TEXTS), pick(NUMBERS)])
                record_id = pick([pair, pair, self.any_value()]) if len(key) > 1 else self.value_for(name)
                tool, verb = pick([("invoke", "mark"), ("read", "list")])
                return _call(tool, f"{name}.{verb}", {}, record_id)
        return pick(
            [
                ("search", {"query": pick([*TEXTS, "sample", "set " * 250]), "limit": 1}),
                ("describe", {"capabilityCode": pick([*TEXTS, "lab.sample.set"])}),
                _call("read", f"{name}.list", {}),
            ]
        )


def in_every_place(value):
    """Calls that are right but for `value`."""
    for field in FIELDS:
        yield _call("invoke", "sample.set", {field: value}, "1")
    for field in SCALARS:
        yield _call("read", "sample.equal", {field: value})
    for name in KEYS:
        yield _call("read", f"{name}.list", {}, value)
    for tool, payload in (_call("read", "sample.equal", {}), _call("invoke", "sample.set", {"word": "a"}, "1")):
        for name in ("capabilityCode", "recordId", "arguments", "version", "idempotencyKey", "limit", "cursor"):
            yield tool, payload | {name: value}
    yield "search", {"query": value}


def _call(tool, code, arguments, record_id=None):
    payload = {"capabilityCode": f"lab.{code}", "arguments": arguments}
    payload |= {"limit": 2} if tool == "read" else {"idempotencyKey": new_key()}
    return tool, payload | ({} if record_id is None else {"recordId": record_id})
