"""What SQLite would do silently, if it were let."""

import random
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from sqlalchemy import text

from capgate.store.connect import connect
from capgate.store.database import Statement
from support.offices import GUS, refused
from support.stores import ADD, GET, SET, things

pytestmark = pytest.mark.anyio


async def test_writes_are_durable_and_foreign_keys_are_enforced(sqlite):
    database = await connect(sqlite.url, create=True)
    settings = Statement(text("SELECT * FROM pragma_journal_mode, pragma_synchronous, pragma_foreign_keys"))
    try:
        assert await database.write(lambda session: session.fetch(settings, {})) == [("wal", 2, 1)]
    finally:
        await database.close()


@pytest.mark.parametrize(
    ("declared", "kind", "kept", "changed"),
    [
        ("NUMERIC", "string", "7", "007"),
        ("INTEGER", "string", "7", "7.0"),
        ("REAL", "bigint", "9007199254740992", "9007199254740993"),
        ("NUMERIC(20,5)", {"type": "decimal", "scale": 5}, "1234567890.12345", "123456789123456.12345"),
        ("JSON", "json", 7, 10**30 + 1),
    ],
)
async def test_a_value_that_affinity_would_change_is_refused(open_office, sqlite, declared, kind, kept, changed):
    office = await open_office(sqlite, things({"v": kind}), f"CREATE TABLE things (id {{serial}}, v {declared})")
    assert (await office.invoke(ADD, {"v": kept}))["record"]["v"] == kept
    with refused("CONSTRAINT_VIOLATION", field="v"):
        await office.invoke(SET, {"v": changed}, 1)
    assert (await office.read(GET))["items"][0]["record"]["v"] == kept


@pytest.mark.parametrize(
    "rest",
    [
        "v INTEGER UNIQUE ON CONFLICT REPLACE)",
        "v INTEGER UNIQUE ON CONFLICT IGNORE)",
        "v INTEGER UNIQUE ON /* hidden */ CONFLICT REPLACE)",
        "v INTEGER REFERENCES allowed DEFERRABLE INITIALLY DEFERRED)",
        *(
            f"""v INTEGER);
            CREATE TRIGGER a BEFORE INSERT ON things WHEN NEW.v = 1 AND NEW.id < 0 BEGIN SELECT RAISE({how}); END;
            CREATE TRIGGER b BEFORE UPDATE ON things BEGIN SELECT RAISE({how}); END"""
            for how in ("IGNORE", "ROLLBACK, 'no'", "FAIL, 'no'")
        ),
    ],
    ids=["replace", "ignore", "comment", "deferred key", "raise ignore", "raise rollback", "raise fail"],
)
async def test_a_write_that_is_skipped_or_displaces_a_row_is_refused_whole(open_office, sqlite, rest):
    tables = f"""CREATE TABLE allowed (id INTEGER PRIMARY KEY); INSERT INTO allowed VALUES (2), (3);
        CREATE TABLE things (id {{serial}}, {rest}; INSERT INTO things VALUES (1, 1), (2, 2)"""
    office = await open_office(sqlite, things({"v": "integer"}), tables)
    for code, record in ((ADD, None), (SET, 2)):
        with refused("CONSTRAINT_VIOLATION", rule="database"):
            await office.invoke(code, {"v": 1}, record)
    assert (sqlite.rows("SELECT * FROM things"), office.count("capgate_receipts")) == ([(1, 1), (2, 2)], 0)
    await office.invoke(ADD, {"v": 3})


async def test_tenants_that_a_collation_finds_equal_stay_apart(open_office, sqlite):
    tables = """CREATE TABLE things (id {serial}, tenant TEXT COLLATE NOCASE, v INTEGER);
        INSERT INTO things VALUES (1, 'ACME', 0), (2, 'acme', 0)"""
    office = await open_office(sqlite, things({"v": "integer"}, tenant={"column": "tenant"}), tables)
    assert (await office.read_all(GET, limit=1), await office.read_all(GET, by=GUS)) == (["2"], [])
    with refused("RECORD_NOT_FOUND"):
        await office.invoke(SET, {"v": 1}, 1)


async def test_a_stamp_is_written_in_the_hour_that_repeats(open_office, sqlite, clock):
    made = {"type": "timestamp", "zone": "America/Chicago", "readOnly": True}
    documents = things({"v": "integer", "made": made}, stamps={"createdAt": "made"})
    office = await open_office(sqlite, documents, "CREATE TABLE things (id {serial}, v INTEGER, made TIMESTAMP)")
    clock.now = datetime(2026, 11, 1, 7, 30, tzinfo=UTC)
    assert (await office.invoke(ADD, {"v": 1}))["record"]["made"] == "2026-11-01T01:30:00"


@pytest.mark.parametrize("scale", [0, 2, 5, 14])
async def test_a_stored_float_is_read_as_the_decimal_that_sqlite_prints(open_office, sqlite, scale):
    chance = random.Random(scale)
    stored = [round(chance.uniform(-1, 1) * 10**power, places) for power in range(-3, 11) for places in range(5)]
    stored += [0.1 + 0.2, -0.0, 1.005, 1e-7, 123456789012.345]
    fields = things({"v": {"type": "decimal", "scale": scale}})
    office = await open_office(sqlite, fields, "CREATE TABLE things (id {serial}, v REAL)")
    sqlite.run("INSERT INTO things (v) VALUES " + ",".join(f"({each!r})" for each in stored))
    read = [item["record"]["v"] for item in (await office.read(GET, limit=100))["items"]]
    printed = [Decimal(text) for (text,) in sqlite.rows("SELECT CAST(v AS TEXT) FROM things ORDER BY id")]
    assert list(map(Decimal, read)) == printed
    assert all(len(text.partition(".")[2]) >= scale and text != f"-{0:.{scale}f}" for text in read)
