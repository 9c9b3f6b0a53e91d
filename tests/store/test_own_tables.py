"""`migrate` and `prune`."""

import subprocess
import sys
from datetime import UTC, datetime

import pytest
from alembic import op

import capgate
from capgate.store import own_tables, pruning
from capgate.store.connect import connect
from support.actors import new_key
from support.offices import refused
from support.orders import EDIT, REFUND, SHOP, TABLES
from support.projects import cli

NAMES = ("version", "state", "tokens", "revocations", "receipts", "audit", "execution_log", "history")


@pytest.mark.anyio
async def test_the_code_knows_the_tables_as_the_migration_makes_them(database):
    assert [await capgate.migrate(database.url), await capgate.migrate(database.url)] == [True, False]
    opened = await connect(database.url)
    try:
        for table in (getattr(own_tables, name) for name in NAMES):
            assert list((await opened.describe(None, table.name)).columns) == table.c.keys()
    finally:
        await opened.close()
    if database.dialect == "mysql":
        assert database.rows("SELECT min(id), count(*) FROM capgate_locks") == [(0, own_tables.LOCK_ROWS)]


# Each waits for the others once its imports are done, so that they really meet.
MIGRATE = """
import asyncio, sys
from capgate import migrate
print(flush=True), input()
print(asyncio.run(migrate(sys.argv[1])))
"""


def test_of_several_migrations_at_once_one_does_the_work(database):
    command = [sys.executable, "-c", MIGRATE, database.url]
    running = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    for each in running:
        each.stdout.readline()
    for each in running:
        print(file=each.stdin, flush=True)
    assert sorted(each.communicate()[0] for each in running) == ["False\n", "False\n", "True\n"]
    assert database.value("SELECT count(*) FROM capgate_state") == 1


@pytest.mark.anyio
async def test_an_interrupted_migration_is_not_served_and_can_be_run_again(database, open_office, monkeypatch):
    def interrupt(*_, **__):
        raise ZeroDivisionError

    database.run(TABLES)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(op, "create_index", interrupt)
        await capgate.migrate(database.url)
    # Only MySQL, which cannot undo a CREATE TABLE, is left with any.
    with pytest.raises(capgate.SetupError, match="another release" if database.dialect == "mysql" else "does not have"):
        await open_office(database, SHOP)
    assert await capgate.migrate(database.url)
    await (await open_office(database, SHOP)).invoke(EDIT, {"city": "Bergen"}, 1)


def test_a_database_of_a_later_release_is_left_alone(database):
    cli("migrate", "--database", database.url)
    database.run("UPDATE capgate_version SET version_num = '99'")
    result = cli("migrate", "--database", database.url)
    assert (result.exit_code, "later capgate" in result.stderr) == (1, True)


@pytest.mark.anyio
async def test_names_in_our_tables_differ_by_case_and_trailing_space(database):
    await capgate.migrate(database.url)
    rows = ",".join(f"('user', '{name}', '', '')" for name in ("alice", "Alice", "alice ", "alicé"))
    database.run(f"INSERT INTO capgate_revocations VALUES {rows}")
    assert database.value("SELECT count(*) FROM capgate_revocations WHERE subject = 'alice'") == 1


@pytest.mark.anyio
async def test_prune_removes_what_is_old_and_finished_and_a_retry_still_writes_nothing(database, open_office, clock):
    office, old_key, recent_key = await open_office(database, SHOP, TABLES), new_key(), new_key()
    clock.now = datetime(2020, 1, 1, tzinfo=UTC)
    await office.invoke(REFUND, {"amount": "5"}, 1, key=old_key)
    await office.invoke(EDIT, {"status": "shipped"}, 3)
    database.run("""
        INSERT INTO capgate_audit
            (at, request_id, operation, actor_type, client, snapshot, outcome, idempotent_hit, open_call)
        VALUES ('2019', '', '', '', '', '', 'EXECUTION_PENDING', false, 'key')""")
    clock.now = datetime(2020, 6, 1, tzinfo=UTC)
    await office.invoke(REFUND, {"amount": "6"}, 1, key=recent_key)

    assert await office.command("prune", "--before", "2020-06-01") == "Removed 2 audit rows and 2 stored results.\n"
    assert office.outcomes() == ["EXECUTION_PENDING", "SUCCESS"]
    assert [office.count(f"capgate_{name}") for name in ("execution_log", "history", "receipts")] == [1, 0, 3]
    old = await office.invoke(REFUND, {"amount": "5"}, 1, key=old_key)
    recent = await office.invoke(REFUND, {"amount": "6"}, 1, key=recent_key)
    assert (old["idempotentHit"], old["created"], len(recent["created"]), office.count("refunds")) == (True, [], 1, 2)
    with refused("IDEMPOTENCY_CONFLICT"):
        await office.invoke(REFUND, {"amount": "7"}, 1, key=old_key)


def test_prune_goes_on_past_one_batch(database):
    cli("migrate", "--database", database.url)
    numbers = range(pruning.BATCH + 5)
    receipts = ",".join(f"('{number}', '', '', '{{}}', '{{}}', '', '2020')" for number in numbers)
    calls = ",".join(f"('2020', '{number}', '', '', '', '', 'SUCCESS', false)" for number in numbers)
    database.run(f"""
        INSERT INTO capgate_receipts VALUES {receipts};
        INSERT INTO capgate_audit (at, request_id, operation, actor_type, client, snapshot, outcome, idempotent_hit)
        VALUES {calls}""")
    result = cli("prune", "--database", database.url, "--before", "30d")
    assert result.stdout == "Removed 1,005 audit rows and 1,005 stored results.\n"
