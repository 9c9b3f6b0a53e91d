"""On SQLite, writes that arrive together share a commit. None of them may notice."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

import capgate
from support.actors import Person
from support.orders import FIND, REFUND

pytestmark = pytest.mark.anyio

SPOILERS = {
    "a refusal": "CREATE TRIGGER t BEFORE INSERT ON refunds WHEN NEW.amount = 3 BEGIN SELECT RAISE(ABORT, 'no'); END",
    "a refusal that keeps earlier changes": """
        CREATE TRIGGER t AFTER INSERT ON refunds WHEN NEW.amount = 3 BEGIN SELECT RAISE(FAIL, 'no'); END""",
    "a rollback of the whole transaction": """
        CREATE TRIGGER t BEFORE INSERT ON refunds WHEN NEW.amount = 3 BEGIN SELECT RAISE(ROLLBACK, 'no'); END""",
    "a deferred foreign key": """
        CREATE TABLE late (order_id INTEGER REFERENCES orders (id) DEFERRABLE INITIALLY DEFERRED);
        CREATE TRIGGER t AFTER INSERT ON refunds WHEN NEW.amount = 3 BEGIN INSERT INTO late VALUES (999); END""",
}


async def refund_together(office, amounts):
    everyone_is_asked = asyncio.Barrier(len(amounts))
    person = Person(meanwhile=everyone_is_asked.wait)
    calls = (office.invoke(REFUND, {"amount": amount}, 1, person=person) for amount in amounts)
    results = await asyncio.gather(*calls, return_exceptions=True)
    return [result.code if isinstance(result, capgate.CallError) else result["status"] for result in results]


@pytest.mark.parametrize("spoiler", SPOILERS)
async def test_one_write_that_fails_takes_no_other_with_it(quick_office, sqlite, spoiler):
    sqlite.run(SPOILERS[spoiler])
    outcomes = await refund_together(quick_office, [1, 2, 3, 4, 5])
    assert outcomes == quick_office.outcomes() == ["SUCCESS", "SUCCESS", "CONSTRAINT_VIOLATION", "SUCCESS", "SUCCESS"]
    assert sqlite.rows("SELECT amount FROM refunds ORDER BY amount") == [(1,), (2,), (4,), (5,)]
    assert sqlite.value("SELECT count(*) FROM capgate_receipts") == 4


async def test_a_write_that_is_too_long_for_the_event_loop_is_still_made_once(quick_office, sqlite):
    sqlite.run("""
        CREATE TABLE ballast (n INTEGER);
        WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 50000)
        INSERT INTO ballast SELECT 0 FROM up;
        CREATE TRIGGER t AFTER INSERT ON refunds WHEN NEW.amount = 2 BEGIN UPDATE ballast SET n = n + 1; END
    """)
    assert await refund_together(quick_office, [1, 2, 3]) == ["SUCCESS"] * 3
    assert sqlite.rows("SELECT amount FROM refunds ORDER BY amount") == [(1,), (2,), (3,)]
    assert sqlite.rows("SELECT DISTINCT n FROM ballast") == [(1,)]


async def test_another_programs_lock_is_waited_for_off_the_event_loop(quick_office, sqlite):
    await quick_office.read(FIND)
    with closing(sqlite3.connect(sqlite.path, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        waiting = asyncio.ensure_future(quick_office.invoke(REFUND, {"amount": 1}, 1))
        for _ in range(20):
            await asyncio.sleep(0)
        assert not waiting.done()
        other.execute("COMMIT")
    assert (await waiting)["status"] == "SUCCESS"
