"""Several writes in one SQLite transaction, each under its own savepoint, so that they share one durable commit."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from capgate.store.batching import Outcome
from capgate.store.database import DatabaseError, Work
from capgate.store.sqlite.session import StepBudget, run_work, translated


class BatchLost(DatabaseError):
    """One write ended the whole transaction, as a trigger's RAISE(ROLLBACK) does."""


def stage(
    connection: sqlite3.Connection, works: Sequence[Work[Any]], budget: StepBudget | None = None
) -> list[Outcome]:
    """Run the works, and leave their transaction open for the commit. If this raises, it is rolled back."""
    try:
        try:
            connection.execute("BEGIN IMMEDIATE")
            return [_stage_one(connection, work, budget, alone=len(works) == 1) for work in works]
        except BaseException:
            connection.rollback()
            raise
    except sqlite3.Error as error:
        raise translated(error) from None


def _stage_one(connection: sqlite3.Connection, work: Work[Any], budget: StepBudget | None, *, alone: bool) -> Outcome:
    if alone:
        return Outcome(run_work(connection, work, budget))
    connection.execute("SAVEPOINT work")
    try:
        return Outcome(run_work(connection, work, budget))
    except Exception as error:
        if not connection.in_transaction:
            raise BatchLost("a write rolled back the transaction") from None
        connection.execute("ROLLBACK TO work")
        return Outcome(error=error)
    finally:
        if connection.in_transaction:
            connection.execute("RELEASE work")
