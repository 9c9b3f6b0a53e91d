import json
import sqlite3
from contextlib import closing

import anyio.to_thread
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from support import public_data
from support.actors import Person, new_key
from support.databases import SqliteTestDatabase
from support.linting import documents, findings, start, uncomment
from support.projects import Project
from support.servers import serve


def capabilities(project):
    return {each["code"]: each for each in documents(project, "Capability")}


def test_types_bounds_keys_and_nullability_come_from_the_table(project, database):
    database.run("""
        CREATE TABLE parts (
          id {serial}, name VARCHAR(40) NOT NULL, remark TEXT, price NUMERIC(10,2) NOT NULL CHECK (price > 0),
          views BIGINT, active BOOLEAN NOT NULL, weight DOUBLE PRECISION, due DATE, options JSON,
          grade VARCHAR(8) CHECK (grade IN ('NO', 'on', '010', 'a, b')),
          stars INTEGER NOT NULL CHECK (stars BETWEEN 1 AND 5),
          twice BIGINT GENERATED ALWAYS AS (views * 2) STORED
        );
        CREATE TABLE uses (part INTEGER NOT NULL, place VARCHAR(9) NOT NULL, PRIMARY KEY (place, part))
    """)
    _, objects = start(project, database)
    assert objects["parts"]["fields"] == {
        "id": {"type": "integer", "readOnly": True},
        "name": {"type": "string", "maxLength": 40},
        "remark": {"type": "string", "nullable": True},
        "price": {"type": "decimal", "precision": 10, "scale": 2, "minimum": 0.01},
        "views": {"type": "bigint", "nullable": True},
        "active": {"type": "boolean"},
        "weight": {"type": "number", "nullable": True},
        "due": {"type": "date", "nullable": True},
        "options": {"type": "json", "nullable": True},
        "grade": {"type": "string", "enum": ["NO", "on", "010", "a, b"], "nullable": True},
        "stars": {"type": "integer", "minimum": 1, "maximum": 5},
        "twice": {"type": "bigint", "nullable": True, "readOnly": True},
    }
    assert objects["uses"]["key"] == ["place", "part"]
    assert objects["uses"]["fields"]["part"] == {"type": "integer"}


@pytest.mark.parametrize(
    "check",
    [
        "n > 0 OR m > 0",
        "NOT (n > 0)",
        "n > m",
        "n + m > 5",
        "abs(n) < 3",
        "n > 5 - m",
        "n IN (1, m)",
        "(n > 0) = (m > 0)",
    ],
)
def test_a_check_that_is_not_a_plain_bound_gives_none(project, sqlite, check):
    sqlite.run(f"CREATE TABLE t (id INTEGER PRIMARY KEY, n INTEGER NOT NULL, m INTEGER, CHECK ({check}))")
    assert start(project, sqlite)[1]["t"]["fields"]["n"] == {"type": "integer"}


def test_sqlite_types_follow_their_words_and_what_is_stored(project, sqlite):
    sqlite.run("""
        CREATE TABLE t (
          id INT PRIMARY KEY, a UUID, b TIMESTAMPTZ, c STRING, d DATETIME, e, f TEXT CHECK (json_valid(f))
        );
        INSERT INTO t (id, d, e, f) VALUES (1, 1700000000000, 'text', '[]')
    """)
    fields = start(project, sqlite)[1]["t"]["fields"]
    assert [each["type"] for each in fields.values()] == "integer uuid timestamp string integer string json".split()
    assert "readOnly" not in fields["id"]  # Only INTEGER PRIMARY KEY is generated.


@pytest.mark.anyio
async def test_awkward_names_can_be_used_in_rules_and_written(project, database):
    table = """
        CREATE TABLE "Order Details" (
          "order" INTEGER PRIMARY KEY, "First Name" TEXT, first_name TEXT, "a % b" TEXT, "in" TEXT, "金额" TEXT,
          "x:y" TEXT, "no" TEXT, "null" TEXT, "010" TEXT, "#" TEXT, "Prénom" TEXT
        );
        INSERT INTO "Order Details" ("order", "金额") VALUES (1, 'old')
    """
    quote = "`" if database.dialect == "mysql" else '"'
    database.run(table.replace('"', quote))
    _, objects = await anyio.to_thread.run_sync(start, project, database)
    names = "first_name_2 first_name a_b in_ 金额 x_y no null_ field_010 field prenom".split()
    assert list(objects["Order Details"]["fields"]) == ["order", *names]

    uncomment(project.root / "manifests/access.yaml")
    project.replace("manifests/access.yaml", "[first_name_2, first_name, a_b]", json.dumps(names))
    rule = "require:\n  - that: record['金额'] == 'old' && record.in_ == null && record.order == 1\nsteps:"
    project.replace("manifests/app/order_details.yaml", "steps:", rule)
    async with (
        serve(await anyio.to_thread.run_sync(project.snapshot), database) as server,
        server.connect(await server.token("assistant", "me"), Person()) as agent,
    ):
        call = {"capabilityCode": "app.order_details.update", "recordId": "1", "arguments": {n: n for n in names}}
        assert (await agent("invoke", **call, idempotencyKey=new_key())).get("status") == "SUCCESS"
        assert (await agent("invoke", **call, idempotencyKey=new_key()))["errorCode"] == "PRECONDITION_FAILED"
    assert [tuple(row) for row in database.rows(f"SELECT * FROM {quote}Order Details{quote}")] == [(1, *names)]


NAMES = st.text(st.sampled_from(list("aAbé金 _-.:#%'\"\\{}[],&*!|>?@`~10\u202e\n😀")), min_size=1, max_size=5)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(*(st.lists(NAMES, min_size=1, max_size=size, unique_by=str.lower) for size in (3, 6)))
def test_any_names_give_a_project_that_lints_clean(tmp_path_factory, tables, columns):
    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    folder = tmp_path_factory.mktemp("names")
    database = SqliteTestDatabase(folder / "test.db")
    for table in ["plain", *tables]:
        database.run(
            f"CREATE TABLE {quoted(table)} (id INTEGER PRIMARY KEY, {' TEXT, '.join(map(quoted, columns))} TEXT)"
        )
    _, objects = start(Project(folder / "project"), database)
    assert set(objects) == {"plain", *filter(str.isprintable, tables)}
    modelled = [each.get("column", name) for name, each in objects["plain"]["fields"].items()]
    assert modelled == ["id", *filter(str.isprintable, columns)]


def test_tenant_org_stamp_and_sensitive_columns_are_proposed(project, database):
    database.run("""
        CREATE TABLE people (
          tenant_id VARCHAR(20) NOT NULL, id INTEGER NOT NULL, org_id VARCHAR(20), name VARCHAR(20),
          password_hash VARCHAR(60), email_verified BOOLEAN, shipping VARCHAR(20),
          created_by VARCHAR(60), updated_at TIMESTAMP(6) NULL, updated_by INTEGER, PRIMARY KEY (tenant_id, id)
        )
    """)
    output, objects = start(project, database)
    people = objects["people"]
    assert (people["key"], people["tenant"], people["org"]) == (["id"], {"column": "tenant_id"}, {"column": "org_id"})
    assert people["stamps"] == {"createdBy": "created_by", "updatedAt": "updated_at"}
    assert [name for name, each in people["fields"].items() if each.get("sensitive")] == ["password_hash"]
    assert capabilities(project)["app.people.update"]["allowedFields"] == ["name", "email_verified", "shipping"]
    assert "tenant `tenant_id`" in output
    assert "{column: tenant_id} # A guess" in (project.root / "manifests/app/people.yaml").read_text(encoding="utf-8")


def test_a_table_that_hangs_off_tenants_rows_gets_no_drafts(project, sqlite):
    sqlite.run("""
        CREATE TABLE orders (id INTEGER PRIMARY KEY, tenant_id TEXT NOT NULL);
        CREATE TABLE lines (id INTEGER PRIMARY KEY, order_id INTEGER REFERENCES orders);
        CREATE TABLE notes (id INTEGER PRIMARY KEY, line_id INTEGER REFERENCES lines, body TEXT);
        CREATE TABLE countries (code TEXT PRIMARY KEY)
    """)
    output, objects = start(project, sqlite, "--table", "NOTES", "--table", "countries", "--tenant", "acme")
    assert objects.keys() == {"notes", "countries"}
    assert objects["countries"]["tenant"] == {"fixed": "acme"}
    assert list(capabilities(project)) == ["app.countries.find"]
    assert "drafts for `notes`: it has no tenant column, yet refers to `orders`" in output


def test_the_table_of_tenants_shows_each_only_its_own_row(project, sqlite):
    sqlite.run("CREATE TABLE tenants (slug TEXT PRIMARY KEY, name TEXT)")
    tenants = start(project, sqlite)[1]["tenants"]
    assert (tenants["key"], tenants["tenant"]) == (["slug"], {"column": "slug"})


def test_the_tables_behind_a_search_index_are_not_offered(project, sqlite):
    sqlite.run("CREATE VIRTUAL TABLE search USING fts5(body); CREATE TABLE search_log (id INTEGER PRIMARY KEY)")
    output, objects = start(project, sqlite)
    assert list(objects) == ["search_log"]
    assert "`search_data`: it stores a part of `search`" in output


def test_what_cannot_be_modelled_is_named_with_the_reason(project, database):
    bytes_type = "BYTEA" if database.dialect == "postgresql" else "BLOB"
    database.run(f"""
        CREATE TABLE files (code VARCHAR(9) NOT NULL UNIQUE, body {bytes_type});
        CREATE TABLE events (code VARCHAR(9) UNIQUE);
        CREATE VIEW codes AS SELECT code FROM files
    """)
    assert project.run("migrate", "--database", database.url).exit_code == 0
    output, objects = start(project, database)
    assert {table: each["key"] for table, each in objects.items()} == {"files": ["code"]}
    assert f"column `body` of `files`: no field type holds `{bytes_type}`" in output
    assert "`events`: it has no primary key" in output
    assert "`codes`: it is a view" in output
    assert "`capgate_" not in output


def test_a_table_that_the_database_cannot_describe_does_not_stop_the_rest(project, sqlite):
    sqlite.run("""
        CREATE TABLE good (id INTEGER PRIMARY KEY);
        PRAGMA writable_schema = ON;
        INSERT INTO sqlite_master VALUES ('table', 'odd', 'odd', 0, 'CREATE VIRTUAL TABLE odd USING absent(a)')
    """)
    output, objects = start(project, sqlite)
    assert list(objects) == ["good"]
    assert "no such module: absent" in output


@pytest.mark.parametrize("script", ["chinook/sqlite.sql", "retail/retail.sql"])
def test_public_databases_are_modelled_whole_and_left_untouched(project, sqlite, script):
    with closing(sqlite3.connect(":memory:")) as source, closing(sqlite3.connect(sqlite.path)) as target:
        source.executescript(public_data(script).read_text(encoding="utf-8-sig"))
        source.backup(target)
    before = sqlite.path.read_bytes()
    output, objects = start(project, sqlite)
    assert len(objects) == sqlite.value(
        "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    )
    assert "Left out" not in output
    assert sqlite.path.read_bytes() == before
    assert project.snapshot().content.clients == {}


def test_a_second_run_adds_tables_and_changes_no_file(project, sqlite):
    sqlite.run('CREATE TABLE "a b" (id INTEGER PRIMARY KEY); CREATE TABLE a_b (id INTEGER PRIMARY KEY)')
    (project.root / ".gitignore").write_text("mine\n")
    start(project, sqlite, "--table", "a b")
    project.replace("manifests/app/a_b.yaml", "Find a b", "My own title")
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    output, objects = start(project, sqlite)
    assert {path: path.read_bytes() for path in before} == before
    assert (project.root / ".gitignore").read_text() == "mine\n"
    assert objects["a_b"]["name"] == "app/a_b_2"
    assert "`a b`: it already has the Object `app/a_b`" in output
    assert project.run("init", "--database", sqlite.url).exit_code == 1


def test_drafts_keep_within_the_guardrails_of_a_project(shop, shop_database):
    shop_database.run("CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)")
    start(shop, shop_database)
    assert [code for code in capabilities(shop) if code.startswith("app.")] == ["app.notes.find"]


def test_without_a_database_the_project_is_empty_and_its_examples_work(project):
    assert project.run("init").exit_code == 0
    assert project.run("lint").stdout == "0 capabilities: 0 errors, 0 warnings.\n"
    for path in (project.root / "manifests").iterdir():
        uncomment(path)
    assert list(project.snapshot().content.clients["assistant"].grants) == ["shop.order.change_city"]
    assert findings(project) == []
    assert "already a project" in project.run("init").stderr


def test_an_empty_project_can_be_filled_from_a_database_later(project, sqlite):
    sqlite.run("CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT)")
    project.run("init")
    output, objects = start(project, sqlite)
    assert (list(objects), "$EDITOR manifests/app_access.yaml" in output) == (["notes"], True)
    uncomment(project.root / "manifests/app_access.yaml")
    assert set(project.snapshot().content.clients["assistant"].grants) == {"app.notes.find", "app.notes.update"}


def test_a_key_that_refers_to_another_row_can_be_written(project, sqlite):
    sqlite.run("CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id INTEGER PRIMARY KEY REFERENCES a)")
    assert start(project, sqlite)[1]["b"]["fields"] == {"id": {"type": "integer"}}


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--table", "oders"], 1, "no table `oders`; did you mean `orders`?"),
        (["--schema", "sales"], 1, "no schema `sales`"),
        (["--database", "sqlite:///absent.db"], 1, "no such file"),
        (["--suite", "My Shop"], 2, "lower-case"),
        (["--no-database"], 2, "only one of"),
    ],
)
def test_bad_input_writes_nothing(project, shop_database, options, status, message):
    result = project.run("init", "--database", shop_database.url, *options)
    assert (result.exit_code, message in result.stderr) == (status, True)
    assert [path for path in project.root.rglob("*") if path.is_file()] == []


def test_a_table_named_in_another_script_is_told_with_its_object(project, database):
    database.run("CREATE TABLE 订单 (id INTEGER PRIMARY KEY); CREATE TABLE 客户 (id INTEGER PRIMARY KEY)")
    output, objects = start(project, database)
    for table in ("订单", "客户"):
        assert f"`{table}` became {objects[table]['name']}\n" in output


def test_a_table_named_with_its_schema_points_to_the_option(project, database):
    database.run("CREATE TABLE parts (id INTEGER PRIMARY KEY)")
    result = project.run("init", "--database", database.url, "--table", "Sales.Order")
    assert result.exit_code == 1
    assert "give `Sales` as --schema and `Order` as --table" in result.stderr
