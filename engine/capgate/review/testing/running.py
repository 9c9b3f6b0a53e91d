"""Running each case through the gateway that Python programs and the server share, on a database of its own."""

import secrets
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from time import perf_counter

from capgate.compiler.project import Project
from capgate.errors import CallError
from capgate.review.explaining.authority import Subject
from capgate.review.explaining.checks import Check, observed
from capgate.review.explaining.refusals import refusing_check
from capgate.review.testing import comparing
from capgate.review.testing.cases import SUCCESS, Case, GivenRow, Suite
from capgate.review.testing.coverage import Coverage
from capgate.review.testing.results import Result, Run
from capgate.review.testing.tables import LeftOut, create_tables, insert, stored_rows, with_plain_names
from capgate.review.tracing import Observation, Tracer
from capgate.runtime.catalog import Catalog, open_catalog
from capgate.runtime.contracts import MAX_READ_LIMIT
from capgate.runtime.gateway import Gateway
from capgate.runtime.sealing import Sealer
from capgate.runtime.service import Service
from capgate.store.sqlite.memory import MemoryDatabase
from capgate.text import counted
from capgate.values.canonical import JsonObject

_MOST_REASONS = 3


async def run_suites(
    project: Project, suites: Sequence[Suite], now: datetime, on_case: Callable[[], None] = lambda: None
) -> Run:
    """`now` is the time in each case that does not fix its own."""
    # The clock stands still, so a read of many pages would run into any rate limit.
    clients = {name: replace(client, calls_per_minute=2**31) for name, client in project.clients.items()}
    snapshot = replace(project, objects=with_plain_names(project.objects), clients=clients).snapshot()
    empty = await MemoryDatabase.migrated()
    with closing(empty.connection):
        create_tables(empty.connection, snapshot.content.objects.values())
        runner = _Runner(project, await open_catalog(snapshot, empty), now)
        results = []
        for suite in suites:
            with closing(MemoryDatabase(empty.connection).connection) as filled:
                problem = runner.fill(filled, suite, suite.rows)
                for case in suite.cases:
                    results.append(await runner.run(suite, case, filled, problem))
                    on_case()
    return Run(results, runner.coverage.conditions)


class _Runner:
    def __init__(self, project: Project, catalog: Catalog, now: datetime) -> None:
        self._project = project
        self._catalog = catalog
        self._now = now
        self._left_out = LeftOut(catalog.tables)
        self._sealer = Sealer(secrets.token_hex(32))
        self._tracer = Tracer(project, catalog.snapshot, every_row=True)
        self.coverage = Coverage(self._tracer.sites.every())

    def fill(self, connection: sqlite3.Connection, suite: Suite, rows: Sequence[GivenRow]) -> str | None:
        """Returns what kept a row out."""
        self._left_out.install(connection, suite.defaults)
        for row in rows:
            try:
                insert(connection, self._catalog.tables[row.object], row, suite.owners)
            except sqlite3.IntegrityError:
                return f"the row at {row.place} has the key of an earlier row of its table"
            except sqlite3.OperationalError:
                return f"no key is left to generate for the row at {row.place}"
        return None

    async def run(self, suite: Suite, case: Case, filled: sqlite3.Connection, problem: str | None) -> Result:
        started = perf_counter()
        database = MemoryDatabase(filled)
        with closing(database.connection):
            if problem := problem or self.fill(database.connection, suite, case.rows):
                return Result(suite=suite.name, case=case, outcome=None, differences=(problem,), seconds=0)
            self._tracer.watch(case.identity.client, case.capability)
            service = Service(database, self._catalog, self._sealer, lambda: case.now or self._now)
            error, records = None, []
            try:
                records = await _call(Gateway(service), case)
            except CallError as refusal:
                error = refusal
            await service.drain()
            seen = self._tracer.take()
            self.coverage.add(seen)
            subject = Subject(self._project, case.identity, case.capability)
            if wrong_outcome := comparing.outcome_difference(case, error):
                differences = [wrong_outcome]
            else:
                model = self._project.objects[subject.capability.object] if error is None else None
                differences = list(comparing.result_differences(case, model, records)) if model else []
                differences += self._stored_differences(case, database.connection)
        return Result(
            suite=suite.name,
            case=case,
            outcome=SUCCESS if error is None else error.code.value,
            rule=None if error is None else error.rule,
            differences=tuple(differences),
            reasons=_reasons(subject, case, error, seen) if wrong_outcome or (differences and case.is_read) else (),
            seconds=perf_counter() - started,
        )

    def _stored_differences(self, case: Case, connection: sqlite3.Connection) -> Iterator[str]:
        tenant = case.identity.profile.tenant if case.identity.profile else None
        for name in dict.fromkeys([*(row.object for row in case.then), *case.counts]):
            table = self._catalog.tables[name]
            stored = stored_rows(connection, table)
            if case.counts.get(name, len(stored)) != len(stored):
                yield f"expected {name} to have {counted(case.counts[name], 'row')}, got {len(stored):,}"
            expected = [row for row in case.then if row.object == name]
            yield from comparing.row_differences(table.model, expected, stored, tenant)


async def _call(gateway: Gateway, case: Case) -> list[JsonObject]:
    """The record of an action, or those of every page of a read."""
    request = case.identity, case.capability, case.arguments
    if not case.is_read:
        result = await gateway.invoke(
            *request, record_id=case.record_id, idempotency_key="capgate-test-case", confirm=lambda _: True
        )
        return [result["record"]]
    records: list[JsonObject] = []
    cursor = None
    while True:
        page = await gateway.read(*request, record_id=case.record_id, limit=MAX_READ_LIMIT, cursor=cursor)
        records += (item["record"] for item in page["items"])
        if not (cursor := page.get("nextCursor")):
            return records


def _reasons(subject: Subject, case: Case, error: CallError | None, seen: Sequence[Observation]) -> tuple[Check, ...]:
    """The check that refused; else why the expected rule did not, or what hid rows from a read."""
    if error is not None:
        return (refusing_check(subject, error, seen),)
    if case.rule is None:
        ends = [index for index, each in enumerate(seen) if each.denies][:_MOST_REASONS]
    else:
        ends = [index for index, each in enumerate(seen) if comparing.is_rule(case.rule, each.site.rule)][-1:]
    return tuple(observed(subject.project, seen[: end + 1], with_values=True) for end in ends)
