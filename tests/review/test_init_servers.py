"""What only PostgreSQL or MySQL has."""

import anyio.to_thread
import pytest

from support import public_data
from support.actors import Person, new_key
from support.linting import documents, findings, marked, start, uncomment
from support.servers import serve


def test_postgresql_types(project, postgresql):
    postgresql.run("""
        CREATE TYPE rating AS ENUM ('G', 'PG-13');
        CREATE DOMAIN short_text AS VARCHAR(7);
        CREATE TABLE films (
          id UUID PRIMARY KEY DEFAULT gen_random_uuid(), serial_no INTEGER GENERATED ALWAYS AS IDENTITY,
          rating rating NOT NULL, tags TEXT[] NOT NULL, facts JSONB NOT NULL, cost NUMERIC NOT NULL,
          minutes SMALLINT NOT NULL CHECK (minutes > -5), opens TIMESTAMPTZ NOT NULL, closes TIMESTAMP(0) NOT NULL,
          starts TIME NOT NULL, code short_text NOT NULL, place POINT, "Code" TEXT
        );
        COMMENT ON COLUMN films.cost IS 'In euros: "net", # of all.'
    """)
    output, objects = start(project, postgresql)
    assert objects["films"]["fields"] == {
        "id": {"type": "uuid", "readOnly": True},
        "serial_no": {"type": "integer", "readOnly": True},
        "rating": {"type": "string", "enum": ["G", "PG-13"]},
        "tags": {"type": "array", "items": {"type": "string", "nullable": True}},
        "facts": {"type": "json"},
        "cost": {"type": "decimal", "description": 'In euros: "net", # of all.'},
        "minutes": {"type": "integer", "minimum": -4, "maximum": 32767},
        "opens": {"type": "timestamp"},
        "closes": {"type": "timestamp", "readOnly": True},
        "starts": {"type": "string"},
        "code": {"type": "string", "maxLength": 7},
    }
    assert "column `place` of `films`" in output
    assert "differs only in case from `code`" in output


def test_mysql_types(project, mysql):
    mysql.run("""
        CREATE TABLE films (
          id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, rating ENUM('G', 'it''s') NOT NULL, small TINYINT NOT NULL,
          views MEDIUMINT UNSIGNED NOT NULL, flag BIT(1) NOT NULL, ref BINARY(16) NOT NULL, made YEAR NOT NULL,
          opens DATETIME(6) NOT NULL COMMENT '首映', closes DATETIME NOT NULL, updated_at DATETIME NOT NULL
        );
        CREATE TABLE old (id INTEGER PRIMARY KEY, name TEXT) ENGINE = MyISAM
    """)
    output, objects = start(project, mysql)
    assert objects["films"]["stamps"] == {"updatedAt": "updated_at"}
    assert objects["films"]["fields"] == {
        "id": {"type": "bigint", "readOnly": True},
        "rating": {"type": "string", "enum": ["G", "it's"]},
        "small": {"type": "integer", "minimum": -128, "maximum": 127},
        "views": {"type": "integer", "minimum": 0, "maximum": 16777215},
        "flag": {"type": "boolean"},
        "ref": {"type": "uuid"},
        "made": {"type": "integer"},
        "opens": {"type": "timestamp", "description": "首映"},
        "closes": {"type": "timestamp", "readOnly": True},
        "updated_at": {"type": "timestamp", "readOnly": True},
    }
    assert "an update of `old`: its engine" in output


def test_a_schema_can_be_chosen_and_partitions_are_not_offered(project, postgresql):
    postgresql.run("""
        CREATE SCHEMA "Sales";
        CREATE TABLE orders (other INTEGER PRIMARY KEY);
        CREATE TABLE "Sales".orders (id INTEGER PRIMARY KEY, note TEXT) PARTITION BY RANGE (id);
        CREATE TABLE "Sales".early PARTITION OF "Sales".orders FOR VALUES FROM (0) TO (10);
        CREATE MATERIALIZED VIEW "Sales".totals AS SELECT 1 AS n
    """)
    result = project.run("init", "--database", postgresql.url, "--schema", "Sales")
    [orders] = documents(project, "Object")
    assert (orders["name"], orders["schema"], orders["key"]) == ("sales/orders", "Sales", ["id"])
    assert "`early`: it stores a part of `orders`" in result.stdout
    assert "`totals`: it is a view" in result.stdout
    assert postgresql.url not in result.output
    assert findings(project, "--database", postgresql.url) == []


def test_lint_names_a_rule_that_forbids_returning(project, postgresql):
    postgresql.run("CREATE TABLE notes (id {serial}, body TEXT)")
    start(project, postgresql)
    project.replace("manifests/app/notes.yaml", "UPDATE_FIELD", "CREATE_RECORD")
    postgresql.run("CREATE RULE drop_empty AS ON INSERT TO notes WHERE NEW.body = '' DO INSTEAD NOTHING")
    assert marked(project, "--database", postgresql.url) == [("drift", "notes")]
    assert "`drop_empty`" in project.run("lint", "--database", postgresql.url).stdout


@pytest.mark.anyio
async def test_an_integer_tenant_column_keeps_tenants_apart(project, database):
    database.run("""
        CREATE TABLE notes (id INTEGER PRIMARY KEY, tenant_id INTEGER NOT NULL, body TEXT);
        INSERT INTO notes VALUES (1, 7, 'ours'), (2, 8, 'theirs')
    """)
    await anyio.to_thread.run_sync(start, project, database, "--tenant", "7")
    uncomment(project.root / "manifests/access.yaml")
    async with (
        serve(await anyio.to_thread.run_sync(project.snapshot), database) as server,
        server.connect(await server.token("assistant", "me"), Person()) as agent,
    ):
        found = await agent("read", capabilityCode="app.notes.find")
        change = {"recordId": "2", "arguments": {"body": "x"}, "idempotencyKey": new_key()}
        refusal = await agent("invoke", capabilityCode="app.notes.update", **change)
    assert [each["record"] for each in found["items"]] == [{"id": 1, "body": "ours"}]
    assert refusal["errorCode"] == "RECORD_NOT_FOUND"


def test_chinook_is_modelled_whole(project, server_database):
    script = public_data(f"chinook/{server_database.dialect}.sql").read_text(encoding="utf-8-sig")
    server_database.run(script[script.index("CREATE TABLE") : script.index("INSERT INTO")].rpartition(";")[0])
    output, objects = start(project, server_database)
    assert len(objects) == 11
    assert "Left out" not in output
    assert sum(any(field.get("readOnly") for field in each["fields"].values()) for each in objects.values()) == 10
