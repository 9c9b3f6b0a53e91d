"""Values are exact, and the generated schemas tell the truth about them."""

import json
import time
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

import pytest
from jsonschema import Draft202012Validator

from support.actors import Person, new_key
from support.offices import ALICE, action, model, reading, record_ids, refused, timestamp_column, update
from support.orders import EDIT, FIND, PLACE, TWO_LINES, city_of

pytestmark = pytest.mark.anyio

A_UUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
SIZE = {"type": "object", "properties": {"w": {"type": "integer"}, "cost": {"type": "decimal"}}, "required": ["w"]}
KINDS = {
    "word": ("VARCHAR(40)", {"type": "string", "maxLength": 40}),
    "state": ("VARCHAR(10)", {"type": "string", "enum": ["open", "closed"]}),
    "flag": ("BOOLEAN", {"type": "boolean"}),
    "ratio": ("DOUBLE PRECISION", {"type": "number"}),
    "small": ("BIGINT", {"type": "integer", "minimum": -5}),
    "big": ("BIGINT", {"type": "bigint"}),
    "price": ("NUMERIC(10,2)", {"type": "decimal", "precision": 10, "scale": 2}),
    "wide": ("NUMERIC(20,5)", {"type": "decimal", "precision": 20, "scale": 5}),
    "due": ("DATE", {"type": "date"}),
    "seen": ("{timestamp}", {"type": "timestamp"}),
    "in_oslo": ("{timestamp}", {"type": "timestamp", "zone": "Europe/Oslo"}),
    "token": ("VARCHAR(36)", {"type": "uuid"}),
    "tags": ("JSON", {"type": "array", "items": {"type": "string"}, "maxItems": 2}),
    "box": ("JSON", SIZE),
    "extra": ("JSON", {"type": "json"}),
}
SET, GET = "lab.sample.set", "lab.sample.get"


def editable(table, fields, **keys):
    writable = [name for name in fields if name not in keys.get("key", ["id"])]
    return [
        model("lab/sample", table, fields, **keys),
        action(SET, "lab/sample", allowedFields=writable, steps=[update(copy="all")], returns=list(fields)),
        reading(GET, "lab/sample", returns=list(fields)),
    ]


@pytest.fixture
async def lab(start, database):
    columns = ", ".join(f"{name} {column}" for name, (column, _) in KINDS.items())
    tables = f"CREATE TABLE samples (id INTEGER PRIMARY KEY, {columns}); INSERT INTO samples (id) VALUES (1)"
    fields = {"id": "integer"} | {name: kind | {"nullable": True} for name, (_, kind) in KINDS.items()}
    return await start(database, editable("samples", fields), tables.format(timestamp=timestamp_column(database)))


async def validators(office, code):
    described = await office.gateway.describe(ALICE, code)
    schemas = described["inputSchema"], described["outputSchema"]
    for schema in schemas:
        Draft202012Validator.check_schema(schema)
    return map(Draft202012Validator, schemas)


async def test_every_type_comes_back_as_it_was_sent_and_fits_its_schemas(lab):
    samples = {
        "word": ["", " a\t'\"\\%_;-- ", "金额 😀", "007", "null"],
        "state": ["closed"],
        "flag": [True, False],
        "ratio": [0.1, -1.5e300, 0.1 + 0.2],
        "small": [0, -5, 2**53 - 1],
        "big": ["9223372036854775807", "-9223372036854775808"],
        "price": ["0.10", "-99999999.99", "0.00"],
        "wide": ["1234567890.12345"],
        "due": ["2024-02-29", "9999-12-31"],
        "seen": ["2026-01-01T12:00:00.123456", "1969-12-31T23:59:59"],
        "in_oslo": ["2026-03-29T02:30:00", "2026-10-25T02:30:00"],
        "token": [A_UUID],
        "tags": [[], ["a", "é"]],
        "box": [{"w": 1}, {"w": 2, "cost": "0.10"}],
        "extra": [{"a": [1, None, True, {"b": "c"}]}, "7", 7, False, []],
    }
    (inputs, results), (_, pages) = await validators(lab, SET), await validators(lab, GET)
    for name, values in samples.items():
        for value in [*values, None]:
            inputs.validate({"recordId": "1", "idempotencyKey": new_key(), "arguments": {name: value}})
            result, page = await lab.invoke(SET, {name: value}, 1), await lab.read(GET)
            for record in (result["record"], page["items"][0]["record"]):
                assert json.dumps(record[name], sort_keys=True) == json.dumps(value, sort_keys=True), name
            results.validate(result)
            pages.validate(page)


async def test_other_spellings_and_python_types_are_accepted(lab):
    for name, sent, expected in [
        ("small", "9007199254740993", "9007199254740993"),
        ("small", 7.0, 7),
        ("big", 7, "7"),
        ("price", 0.1, "0.10"),
        ("price", "1.500", "1.50"),
        ("price", Decimal("2.5"), "2.50"),
        ("due", date(2030, 1, 31), "2030-01-31"),
        ("seen", datetime(2030, 1, 31, 8), "2030-01-31T08:00:00"),
        ("in_oslo", "2026-07-01T10:00:00Z", "2026-07-01T12:00:00"),
        ("token", A_UUID.upper(), A_UUID),
        ("token", UUID(A_UUID), A_UUID),
    ]:
        assert (await lab.invoke(SET, {name: sent}, 1))["record"][name] == expected


async def test_a_value_that_does_not_fit_is_refused_by_name_before_any_prompt(lab):
    inputs, _ = await validators(lab, SET)
    against_the_schema = [
        ("word", 7),
        ("word", "x" * 41),
        ("state", "reopened"),
        ("flag", 1),
        ("flag", "true"),
        ("ratio", "1"),
        ("small", -6),
        ("small", 1.5),
        ("small", True),
        ("price", 0.1 + 0.2),
        ("tags", ["a", "b", "c"]),
        ("tags[1]", ["a", None]),
        ("box.w", {}),
        ("box.h", {"w": 1, "h": 1}),
        ("wrod", "misspelt"),
    ]
    beyond_the_schema = [
        ("word", "a\x00"),
        ("word", "\ud800"),
        ("ratio", float("nan")),
        ("small", 2**53 + 1),
        ("big", str(2**63)),
        ("price", "10.005"),
        ("price", "100000000"),
        ("price", "NaN"),
        ("price", "١"),
        ("due", "2023-02-29"),
        ("due", "2030-01-31T10:00:00"),
        ("seen", "2030-01-31T10:00:00.1234567"),
        ("token", "0f8fad5b"),
        ("extra", json.loads("[" * 100 + "]" * 100)),
    ]
    person = Person()
    for place, value in against_the_schema + beyond_the_schema:
        arguments = {place.replace("[", ".").partition(".")[0]: value}
        with refused("INVALID_ARGUMENT", field=place) as caught:
            await lab.invoke(SET, arguments, 1, person=person)
        assert f"`{place}`" in caught.value.message
        if (place, value) in against_the_schema:
            assert not inputs.is_valid({"recordId": "1", "idempotencyKey": new_key(), "arguments": arguments})
    assert person.prompts == []


async def test_a_value_outside_an_enum_is_told_the_choices(quick_office):
    with refused("INVALID_ARGUMENT", field="status") as caught:
        await quick_office.invoke(EDIT, {"status": "reopened"}, 1)
    assert "`open`, `shipped`" in caught.value.message


async def test_a_decimal_keeps_every_digit_or_is_refused(lab):
    call = lab.invoke(SET, {"wide": "123456789123456.12345"}, 1)
    if lab.database.dialect == "sqlite":
        with refused("CONSTRAINT_VIOLATION", field="wide"):
            await call
    else:
        assert (await call)["record"]["wide"] == "123456789123456.12345"


@pytest.fixture
def in_chicago():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "America/Chicago")
        time.tzset()
        yield
    time.tzset()


async def test_the_servers_time_zone_never_shifts_a_value(in_chicago, lab):
    await lab.invoke(SET, {"seen": "2026-01-01T12:00:00.123456"}, 1)
    assert str(lab.database.value("SELECT seen FROM samples")) == "2026-01-01 12:00:00.123456"
    assert (await lab.read(GET))["items"][0]["record"]["seen"] == "2026-01-01T12:00:00.123456"


async def test_omitted_null_and_the_word_null_are_three_things(office):
    for arguments, stored in [({}, "ring twice"), ({"note": None}, None), ({"note": "null"}, "null")]:
        await office.invoke(EDIT, arguments, 1)
        assert office.database.value("SELECT note FROM orders WHERE id = 1") == stored
    with refused("INVALID_ARGUMENT", field="city"):
        await office.invoke(EDIT, {"city": None}, 1)


@pytest.mark.parametrize("kind", ["integer", "bigint"])
async def test_keys_past_the_reach_of_a_float_stay_apart(start, database, kind):
    tables = """
        CREATE TABLE samples (id BIGINT PRIMARY KEY, word VARCHAR(9));
        INSERT INTO samples VALUES (9007199254740992, 'old'), (9007199254740993, 'old')
    """
    lab = await start(database, editable("samples", {"id": kind, "word": "string"}), tables)
    await lab.invoke(SET, {"word": "new"}, "9007199254740993")
    assert database.rows("SELECT word FROM samples ORDER BY id") == [("old",), ("new",)]
    assert await lab.read_all(GET, limit=1) == ["9007199254740992", "9007199254740993"]


async def test_a_key_of_zero_and_empty_text_names_one_row(start, database):
    tables = """
        CREATE TABLE samples (n INTEGER, s VARCHAR(9), word VARCHAR(9), PRIMARY KEY (n, s));
        INSERT INTO samples VALUES (0, '', 'old'), (0, 'a', 'old'), (1, '', 'old')
    """
    fields = {"n": "integer", "s": "string", "word": "string"}
    lab = await start(database, editable("samples", fields, key=["n", "s"]), tables)
    assert (await lab.invoke(SET, {"word": "new"}, '[0, ""]'))["recordId"] == '[0,""]'
    assert database.rows("SELECT n, s FROM samples WHERE word = 'new'") == [(0, "")]
    assert record_ids(await lab.read(GET, record=(0, "a"))) == ['[0,"a"]']
    for malformed in ("0", "[0]", "[0, null]", '["", 0]', "[" * 1000):
        with refused("INVALID_ARGUMENT", field="recordId"):
            await lab.read(GET, record=malformed)


async def test_a_key_that_matches_two_rows_writes_neither(start, database):
    tables = "CREATE TABLE samples (id INTEGER, word VARCHAR(9)); INSERT INTO samples VALUES (1, 'old'), (1, 'old')"
    lab = await start(database, editable("samples", {"id": "integer", "word": "string"}), tables)
    with refused("EXECUTION_FAILED", rule="key"):
        await lab.invoke(SET, {"word": "new"}, 1)


async def test_awkward_names_work_in_rules_writes_filters_and_orderings(start, database):
    names = ["First Name", "a % b", "order", "in", "金额", "x:y"]
    columns = ", ".join(f'"{name}" VARCHAR(9)' for name in names)
    tables = f"""
        CREATE TABLE "Order Details" (id INTEGER PRIMARY KEY, {columns});
        INSERT INTO "Order Details" VALUES (1, 'a', 'a', 'a', 'a', 'a', 'a')
    """
    details, editing, finding = editable("Order Details", {"id": "integer"} | dict.fromkeys(names, "string"))
    editing["require"] = [{"that": f"record['{name}'] == 'a'", "message": "No."} for name in names]
    lab = await start(database, [details, editing, finding | {"allowedFields": names, "orderBy": names}], tables)
    values = {name: f"v{index}" for index, name in enumerate(names)}
    await lab.invoke(SET, values, 1)
    assert (await lab.read(GET, values))["items"] == [{"recordId": "1", "record": {"id": 1} | values}]
    with refused("PRECONDITION_FAILED"):
        await lab.invoke(SET, values, 1)


async def test_arguments_as_json_text_and_a_numeric_record_id_are_accepted(quick_office):
    await quick_office.invoke(EDIT, '{"city": "Bergen"}', 1)
    assert city_of(quick_office) == "Bergen"
    for arguments, record, field in [("[]", 1, "arguments"), ({}, None, "recordId"), ({}, True, "recordId")]:
        with refused("INVALID_ARGUMENT", field=field):
            await quick_office.invoke(EDIT, arguments, record)
    with refused("INVALID_ARGUMENT", field="recordId"):
        await quick_office.invoke(PLACE, TWO_LINES, 1)
    with refused("INVALID_ARGUMENT", field="customer_id"):
        await quick_office.invoke(PLACE, {"city": "Bergen"})


async def test_limits_bind_what_is_written_not_what_is_stored(office):
    office.database.run("UPDATE orders SET status = 'legacy', city = '' WHERE id = 1")
    page = await office.read(FIND, record=1)
    assert page["items"][0]["record"] == {"id": 1, "status": "legacy", "total": "100.00", "city": ""}
    _, pages = await validators(office, FIND)
    pages.validate(page)


async def test_a_result_that_breaks_its_schema_is_withheld_and_its_write_undone(start, database):
    tables = "CREATE TABLE samples (id INTEGER PRIMARY KEY, word VARCHAR(9), n INTEGER); "
    tables += "INSERT INTO samples VALUES (1, 'old', NULL)"
    lab = await start(database, editable("samples", {"id": "integer", "word": "string", "n": "integer"}), tables)
    for call in (lab.read(GET), lab.invoke(SET, {"word": "new"}, 1)):
        with refused("OUTPUT_SCHEMA_INVALID"):
            await call
    assert database.value("SELECT word FROM samples") == "old"


async def test_calls_with_filters_and_new_rows_fit_their_schemas(quick_office):
    inputs, results = await validators(quick_office, PLACE)
    inputs.validate({"idempotencyKey": new_key(), "arguments": TWO_LINES})
    results.validate(await quick_office.invoke(PLACE, TWO_LINES))
    inputs, pages = await validators(quick_office, FIND)
    filters = {"total": {"from": "1"}, "city": "o", "note": None}
    inputs.validate({"arguments": filters, "limit": 1})
    pages.validate(await quick_office.read(FIND, filters, limit=1))


async def test_descriptions(start, sqlite, snapshot):
    office = await start(sqlite)
    for code in (PLACE, FIND):
        assert await office.gateway.describe(ALICE, code) | {"requestId": ""} == snapshot(name=code)


async def test_the_schemas_of_every_type(start, sqlite, snapshot):
    columns = ", ".join(f"{name} TEXT" if name != "ratio" else "ratio REAL" for name in KINDS)
    fields = {"id": "integer"} | {name: kind for name, (_, kind) in KINDS.items()}
    lab = await start(sqlite, editable("samples", fields), f"CREATE TABLE samples (id INTEGER PRIMARY KEY, {columns})")
    described = await lab.gateway.describe(ALICE, SET)
    sent = described["inputSchema"]["properties"]["arguments"]["properties"]
    returned = described["outputSchema"]["properties"]["record"]["properties"]
    assert {name: [json.dumps(sent[name]), json.dumps(returned[name])] for name in KINDS} == snapshot
