"""Values in the column types of PostgreSQL and MySQL."""

from datetime import UTC, datetime
from uuid import UUID

import pytest

import capgate
from support.actors import Person
from support.offices import record_ids, refused, row_policy
from support.stores import ADD, GET, SET, things

pytestmark = pytest.mark.anyio

A_UUID, B_UUID = "0192f7a0-5b1c-7d2e-8f3a-4b5c6d7e8f90", "f47ac10b-58cc-4372-a567-0e02b2c3d479"
WIDE = {"type": "decimal", "precision": 20, "scale": 5}
OBJECT = {"type": "object", "properties": {"a": {"type": "integer"}}}


def array(items):
    return {"type": "array", "items": {"type": items, "nullable": True} if isinstance(items, str) else items}


# A column type, a field type, values in ascending order that it keeps, and values that it must refuse.
EVERYWHERE = [
    ("SMALLINT", "integer", [-32768, 0, 32767], [32768]),
    ("BIGINT", "bigint", ["9007199254740992", "9007199254740993"], []),
    ("NUMERIC(20,5)", WIDE, ["123456789123456.12345", "123456789123456.12346"], []),
    ("NUMERIC(5,2)", "decimal", ["-999.99", "0.10"], ["1000", "0.001"]),
    ("NUMERIC(12,0)", "integer", [1, 999999999999], [10**12]),
    ("NUMERIC(5,2)", "number", [0.1, 2.25], [0.125, 1e300]),
    ("DOUBLE PRECISION", "number", [-1e308, 0.1, 0.30000000000000004], []),
    ("FLOAT4", "number", [0.1, 1234.567, 16777216.0], [0.123456789, 1e300]),
    ("FLOAT4", {"type": "decimal", "scale": 2}, ["9.80", "263.50"], ["16777217.00"]),
    ("BOOLEAN", "boolean", [False, True], []),
    ("CHAR(5)", "string", ["", "ab", "abcde"], ["ab ", "abcdef"]),
    ("VARCHAR(9)", "string", ["a ", "b\\'%s", "c金😀"], ["ten chars "]),
    ("DATE", "date", ["0001-01-01", "2026-03-08", "9999-12-31"], []),
    ("DATE", {"type": "date", "zone": "Asia/Tokyo"}, ["2026-01-01", "2026-01-02"], []),
    ("CHAR(36)", "uuid", [A_UUID, B_UUID], []),
    ("TIME", "string", ["08:30:00", "17:00:00"], ["noon"]),
    ("JSON", "json", [{"b": [1, None, "金"], "a": 9007199254740993}, "text", 7], []),
    ("TEXT", OBJECT, [{"a": 1}], []),
]
ZONELESS = ["2026-01-01T12:00:00.123456", "2026-03-08T02:30:00", "9999-12-31T23:59:59.999999"]
CHICAGO = {"type": "timestamp", "zone": "America/Chicago"}
INSTANTS = ["2026-11-01T06:30:00.000001Z", "2026-11-01T07:30:00Z"]
TYPES = {
    "postgresql": [
        ("TIMESTAMP", "timestamp", ZONELESS, []),
        ("TIMESTAMP", CHICAGO, ZONELESS[:2], INSTANTS[1:]),
        ("TIMESTAMPTZ", "timestamp", [*INSTANTS, "9999-12-31T23:59:59.999999Z"], []),
        ("rating", "string", ["G", "PG-13", "NC-17"], ["X"]),
        ("UUID", "uuid", [A_UUID, B_UUID], []),
        ("UUID", "string", [A_UUID], ["nonsense"]),
        ("JSONB", OBJECT, [{"a": 1}, {}], []),
        ("NUMERIC", "decimal", ["0.000000000000000000001", "1" + "0" * 60], []),
        ("year", "integer", [1901, 2155], [1900]),
        ("INET", "string", ["10.0.0.1"], ["nonsense"]),
        ("TEXT[]", array("string"), [[], ['a,"b"', None, "NULL", "{}"]], []),
        ("INTEGER[]", array(array("integer")), [[[1, 2], [3, None]]], [[[1], [2, 3]], [[2**31]]]),
        ("NUMERIC(20,5)[]", array(WIDE), [["123456789123456.12345"]], []),
        ("rating[]", array("string"), [["PG-13", "G"]], [["X"]]),
        ("BOOLEAN[]", array("boolean"), [[True, False]], []),
        ("TIMESTAMPTZ[]", array("timestamp"), [INSTANTS], []),
    ],
    "mysql": [
        ("DATETIME(6)", "timestamp", ZONELESS, []),
        ("DATETIME(6)", CHICAGO, ZONELESS[:2], INSTANTS[1:]),
        ("TIMESTAMP(6) NULL", "timestamp", INSTANTS, ["1950-01-01T00:00:00Z"]),
        ("ENUM('G', 'PG-13', 'NC-17')", "string", ["G", "PG-13", "NC-17"], ["X", "pg-13"]),
        ("BINARY(16)", "uuid", [A_UUID, B_UUID], []),
        ("TINYINT UNSIGNED", "integer", [0, 255], [-1, 256]),
        ("BIT(1)", "boolean", [False, True], []),
        ("YEAR", "integer", [1901, 2155], [5]),
        ("SET('a', 'b')", "string", ["a", "a,b"], ["c"]),
        ("VARCHAR(9) CHARACTER SET latin1", "string", ["a", "é"], ["😀"]),
        ("VARCHAR(9) CHARACTER SET utf8mb3", "string", ["a", "金"], ["😀"]),
        ("VARBINARY(9)", "string", ["A", "a", "é"], []),
        ("JSON", array("string"), [["a", None]], []),
    ],
}
DECLARATIONS = """
    CREATE TYPE rating AS ENUM ('G', 'PG-13', 'NC-17'); CREATE DOMAIN year AS INTEGER CHECK (VALUE > 1900);
"""


def nullable(kind):
    return ({"type": kind} if isinstance(kind, str) else kind) | {"nullable": True}


async def test_each_type_keeps_finds_sorts_and_refuses_exactly(open_office, server_database):
    await capgate.migrate(server_database.url)
    if server_database.dialect == "postgresql":
        server_database.run(DECLARATIONS)
    for number, (declared, kind, kept, unfit) in enumerate(EVERYWHERE + TYPES[server_database.dialect]):
        field, table = nullable(kind), f"things{number}"
        scalar = field["type"] not in ("json", "object", "array")
        search = {"filters": ["v"], "order": ["-v"]} if scalar else {}
        server_database.run(f"CREATE TABLE {table} (id {{serial}}, v {declared})")
        if number == 0:
            office = await open_office(server_database, things({"v": field}, table=table, **search))
        await office.deploy(things({"v": field}, table=table, **search))

        ids = [(await office.invoke(ADD, {"v": value}))["recordId"] for value in (None, *kept)]
        for record_id, value in zip(ids, (None, *kept), strict=True):
            assert (await office.read(GET, record=record_id))["items"][0]["record"]["v"] == value, declared
            assert not scalar or await office.read_all(GET, {"v": value}) == [record_id], (declared, value)
        assert not scalar or await office.read_all(GET, limit=1) == ids[::-1], declared
        for value in unfit:
            with refused("CONSTRAINT_VIOLATION"):
                await office.invoke(SET, {"v": value}, ids[0])
            assert not scalar or await office.read_all(GET, {"v": value}) == [], (declared, value)
        if field["type"] in ("integer", "bigint", "decimal", "number", "date", "timestamp"):
            await office.deploy(things({"v": field}, table=table, filters=["v"], match={"v": "range"}))
            assert await office.read_all(GET, {"v": {"from": kept[-1]}}) == ids[-1:], declared
            assert await office.read_all(GET, {"v": {"to": kept[0]}}) == ids[1:2], declared
            for value in unfit:
                sides = [await office.read_all(GET, {"v": {side: value}}) for side in ("from", "to")]
                assert sorted(sides[0] + sides[1]) == ids[1:], (declared, value)


async def test_a_zoneless_timestamp_is_stored_as_sent_and_an_instant_is_not_shifted(open_office, server_database):
    is_mysql = server_database.dialect == "mysql"
    columns = "local DATETIME(6), instant TIMESTAMP(6) NULL" if is_mysql else "local TIMESTAMP, instant TIMESTAMPTZ"
    documents = things({"local": "timestamp", "instant": "timestamp"})
    office = await open_office(server_database, documents, f"CREATE TABLE things (id {{serial}}, {columns})")
    await office.invoke(ADD, {"local": "2026-01-01T12:00:00.123456", "instant": "2026-01-01T13:00:00+01:00"})
    epoch = "unix_timestamp(instant)" if is_mysql else "extract(epoch FROM instant)"
    assert server_database.rows(f"SELECT things.local, {epoch} FROM things") == [
        (datetime(2026, 1, 1, 12, 0, 0, 123456), datetime(2026, 1, 1, 12, tzinfo=UTC).timestamp())
    ]


async def test_a_generated_uuid_key_comes_back_in_its_usual_form(open_office, server_database):
    keys = ["UUID DEFAULT gen_random_uuid()"]
    if server_database.dialect == "mysql":
        keys = ["CHAR(36) DEFAULT (uuid())", "BINARY(16) DEFAULT (unhex(replace(uuid(), '-', '')))"]
        keys += ["UUID DEFAULT uuid()"] * server_database.server.is_mariadb
    for number, key in enumerate(keys):
        documents = things({"id": {"type": "uuid", "readOnly": True}, "n": "integer"}, table=f"t{number}")
        office = await open_office(server_database, documents, f"CREATE TABLE t{number} (id {key} PRIMARY KEY, n INT)")
        record_id = (await office.invoke(ADD, {"n": 1}))["recordId"]
        assert record_id == str(UUID(record_id))
        assert (await office.invoke(SET, {"n": 2}, record_id.upper()))["record"] == {"id": record_id, "n": 2}


async def test_awkward_names_and_keys_in_another_schema(open_office, server_database):
    schema = f"Other {server_database.name}"
    columns = {"first": "First Name", "share": "a % b", "place": "order", "inside": "in", "sum": "金额", "pair": "x:y"}
    columns |= {"mark": "%s $1 ?"}
    declared = ", ".join(f'"{column}" VARCHAR(9)' for column in columns.values())
    table = f'"{schema}"."Order Details"'
    fields = {name: nullable("string") | {"column": column} for name, column in columns.items()}
    documents = things(
        {"id": "integer", "part": "string"} | fields,
        table="Order Details",
        schema=schema,
        key=["id", "part"],
        filters=columns,
        match={"share": "contains"},
        order=["sum"],
    )
    tables = f'CREATE SCHEMA "{schema}"; CREATE TABLE {table} (id INT, part VARCHAR(3), {declared}, UNIQUE (id, part))'
    office = await open_office(server_database, documents, tables)
    await office.invoke(ADD, {"id": 0, "part": "a"})
    assert (await office.invoke(ADD, {"id": 0, "part": ""}))["recordId"] == '[0,""]'
    values = {name: name for name in columns}
    await office.invoke(SET, values, '[0,""]')
    assert await office.read_all(GET, values) == ['[0,""]']
    assert server_database.rows(f'SELECT "a % b", "x:y" FROM {table} ORDER BY part') == [
        ("share", "pair"),
        (None, None),
    ]


async def test_a_row_may_be_made_of_defaults_alone(open_office, database):
    office = await open_office(database, things({"n": "integer"}), "CREATE TABLE things (id {serial}, n INT DEFAULT 7)")
    assert (await office.invoke(ADD, {}))["record"] == {"id": 1, "n": 7}


async def test_pages_follow_text_that_differs_only_far_from_its_start(open_office, database):
    rows = ",".join(f"('{'x' * 1500}{end}')" for end in "cab")
    tables = f"CREATE TABLE things (id {{serial}}, v TEXT); INSERT INTO things (v) VALUES {rows}"
    office = await open_office(database, things({"v": "string"}, order=["v"]), tables)
    assert await office.read_all(GET, limit=1) == ["2", "3", "1"]


async def test_a_key_beyond_its_columns_range_is_not_found(open_office, server_database):
    office = await open_office(server_database, things({"n": "integer"}), "CREATE TABLE things (id {serial}, n INT)")
    for record_id in (str(2**40), str(-(2**63))):
        with refused("RECORD_NOT_FOUND"):
            await office.invoke(SET, {"n": 1}, record_id)
    # Longer than an entry of a B-tree may be, even when compressed.
    with refused("INVALID_ARGUMENT"):
        await office.invoke(SET, {"n": 1}, "".join(chr(0x20000 + n * 7919 % 40000) for n in range(1024)))


async def test_tenants_and_stamps_in_typed_and_coarse_columns(open_office, server_database, clock):
    coarse = "DATETIME(0)" if server_database.dialect == "mysql" else "TIMESTAMP(0)"
    documents = things({"n": "integer"}, tenant={"column": "tenant"}, stamps={"createdAt": "made"})
    documents += [{"kind": "User", "name": name, "tenant": name[1:], "roles": ["clerk"]} for name in ("u7", "u07")]
    tables = f"CREATE TABLE things (id {{serial}}, tenant INTEGER, made {coarse}, n INTEGER)"
    office = await open_office(server_database, documents, f"{tables}; INSERT INTO things (tenant) VALUES (0)")
    await office.deploy(documents, client={"tenants": ["7", "07", "acme"]})
    seven, padded = (capgate.Identity(client="desk", user=name) for name in ("u7", "u07"))
    clock.now = datetime(2026, 1, 1, 12, 0, 0, 999999, tzinfo=UTC)
    await office.invoke(ADD, {"n": 1}, by=seven)
    await office.invoke(SET, {"n": 2}, 2, by=seven)
    assert server_database.rows("SELECT tenant, made FROM things WHERE n = 2") == [(7, datetime(2026, 1, 1, 12))]
    assert [await office.read_all(GET, by=seven), await office.read_all(GET, by=padded)] == [["2"], []]
    assert await office.read_all(GET) == []
    person = Person()
    with refused("CONSTRAINT_VIOLATION", rule="stamps"):
        await office.invoke(ADD, {"n": 1}, person=person)
    assert not person.prompts


WORDS = ["100%", "a_b", "axb", "Straße", "STRASSE", "ÉCOLE", "école ", "Zebra", "a\\b", "[x]^", "金额", "\u212a", "a b"]


async def test_text_is_narrowed_as_python_compares_it_whatever_the_collation(open_office, database):
    documents = things({"v": "string"}, filters=["v"], match={"v": "contains"})
    rows = ",".join(f"('{word}')" for word in WORDS)
    tables = f"CREATE TABLE things (id {{serial}}, v VARCHAR(20)); INSERT INTO things (v) VALUES {rows}"
    office = await open_office(database, documents, tables)

    def ids(test):
        return [str(number) for number, word in enumerate(WORDS, 1) if test(word)]

    for part in ("%", "_", "ss", "ß", "écol", "\\", "]^", "额", "k", " ", "-", ".*"):
        found = record_ids(await office.read(GET, {"v": part}))
        assert found == ids(lambda word, part=part: part.casefold() in word.casefold()), part
    for that, test in {
        "record.v < 'a'": lambda word: word < "a",
        "record.v > 'école'": lambda word: word > "école",
        "record.v != 'strasse'": lambda word: True,
        "record.v.startsWith('a_')": lambda word: word == "a_b",
        "record.v == 'zebra'": lambda word: False,
    }.items():
        await office.deploy([*documents, row_policy("some", "lab/thing", that=that)])
        assert await office.read_all(GET) == ids(test), that


DRIFT = {
    "postgresql": [
        ("CREATE TABLE {} (id INT, v TIMESTAMP(3))", "timestamp", "keeps 3 of a timestamp's 6 decimals"),
        (
            """CREATE TABLE {0} (id INT, v INT); CREATE TABLE child () INHERITS ({0});
            CREATE FUNCTION route() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN INSERT INTO child VALUES (NEW.*); RETURN NULL; END';
            CREATE TRIGGER route BEFORE INSERT ON {0} FOR EACH ROW EXECUTE FUNCTION route()""",
            "integer",
            "trigger `route`.*RETURNING",
        ),
        ("CREATE UNLOGGED TABLE {} (id INT, v INT)", "integer", "unlogged"),
        (
            "CREATE TABLE {0} (id INT, v INT); CREATE RULE hide AS ON INSERT TO {0} DO INSTEAD NOTHING",
            "integer",
            "rule `hide`.*RETURNING",
        ),
    ],
    "mysql": [
        ("CREATE TABLE {} (id INT, v DATETIME)", "timestamp", "keeps 0 of a timestamp's 6 decimals"),
        ("CREATE TABLE {} (id INT, v INT) ENGINE = MyISAM", "integer", "`MyISAM`, has no transactions"),
    ],
}
DRIFT_EVERYWHERE = [
    ("CREATE TABLE {} (id INT, v NUMERIC(20,2))", WIDE, "less precise"),
    ("CREATE TABLE {} (id INT, v DOUBLE PRECISION)", WIDE, "less precise"),
    ("CREATE TABLE {} (id INT, v DATE)", "timestamp", "does not hold a `timestamp`"),
    ("CREATE TABLE {} (id INT, w INT)", "integer", "no column `v`"),
    ("CREATE VIEW {} AS SELECT 1 AS id, 2 AS v", "integer", "it is a view"),
    ("CREATE TABLE {}x (id INT)", "integer", "no table"),
]


async def test_a_table_that_cannot_keep_the_guarantees_is_refused(open_office, server_database):
    await capgate.migrate(server_database.url)
    for number, (script, kind, problem) in enumerate(DRIFT[server_database.dialect] + DRIFT_EVERYWHERE):
        server_database.run(script.format(f"t{number}"))
        with pytest.raises(capgate.SetupError, match=problem):
            await open_office(server_database, things({"v": kind}, table=f"t{number}"))
    read_only = {"v": {"type": "timestamp", "readOnly": True}, "w": {"type": "integer"}}
    server_database.run("ALTER TABLE t0 ADD w INT")
    await open_office(server_database, things(read_only, table="t0"))
