"""Letting statements on capgate's own tables that arrive together share a round trip, or a commit."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from capgate.store.batching import Batcher, Outcome, one_by_one
from capgate.store.database import ConstraintError, Database, Parameters, Rows, Session, Statement


class _Item(NamedTuple):
    statement: Statement
    counts: bool
    parameters: Parameters


class _Shared:
    def __init__(self, run: Callable[[Sequence[_Item]], Awaitable[list[Outcome]]]) -> None:
        self._batcher = Batcher(run)

    def fetch(self, statement: Statement, parameters: Parameters) -> Awaitable[Rows]:
        return self._batcher.submit(_Item(statement, False, parameters))

    def execute(self, statement: Statement, parameters: Parameters) -> Awaitable[int]:
        return self._batcher.submit(_Item(statement, True, parameters))

    async def drain(self) -> None:
        await self._batcher.drain()


class SharedReads(_Shared):
    """Each read starts after it was asked for, so it sees all that was committed before. Nothing is cached."""

    def __init__(self, database: Database) -> None:
        super().__init__(self._read)
        self._database = database

    async def _read(self, items: Sequence[_Item]) -> list[Outcome]:
        questions = [(item.statement, *item.parameters.values()) for item in items]
        distinct = dict(zip(questions, items, strict=True))
        outcomes = await self._database.glance(partial(_run_alike_together, list(distinct.values())))
        answers = dict(zip(distinct, outcomes, strict=True))
        return [answers[question] for question in questions]


class SharedCommits(_Shared):
    """Each statement is durable when it returns. Business writes never come here."""

    def __init__(self, database: Database) -> None:
        super().__init__(self._commit)
        self._database = database

    async def _commit(self, items: Sequence[_Item]) -> list[Outcome]:
        try:
            return await self._database.write(partial(_run_alike_together, items))
        except ConstraintError:
            # One refused row must not fail the others. Any other fault would only be met again by each.
            if len(items) == 1:
                raise
        return await one_by_one(self._commit, items)


async def _run_alike_together(items: Sequence[_Item], session: Session) -> list[Outcome]:
    alike: dict[tuple[Statement, bool], dict[int, Parameters]] = {}
    for place, (statement, counts, parameters) in enumerate(items):
        alike.setdefault((statement, counts), {})[place] = parameters
    results: dict[int, Any] = {}
    for (statement, counts), by_place in alike.items():
        found: Sequence[Any]
        if counts:
            found = await session.execute_all([(statement, each) for each in by_place.values()])
        else:
            found = await session.fetch_each(statement, list(by_place.values()))
        results.update(zip(by_place, found, strict=True))
    return [Outcome(results[place]) for place in range(len(items))]
