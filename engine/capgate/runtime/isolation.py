"""Keeping one write's reads true until it commits, on a database that lets writes run side by side.

Every write shares the gate. Whoever holds it exclusively is the only writer: a revocation, so that no write which
missed it commits later, and an action for which finer locks would not be enough.

Invariant: a plan is used only if every lock that it needs was held before its first query.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import compress
from typing import Any, TypeVar

from capgate.errors import CallError
from capgate.plan.changes import Plan
from capgate.plan.queries import Reading
from capgate.runtime.call import Call
from capgate.runtime.forecasts import NO_FORECAST, Forecast, Target
from capgate.runtime.needs import Needs, plan_and_forecast, targets_of
from capgate.snapshot.model import ObjectModel
from capgate.store import locks
from capgate.store.database import GATE, Session, Step
from capgate.store.writing import row_lock

T = TypeVar("T")

_TRIES_BESIDE_OTHERS = 2
_MOST_ROUNDS = 4


class _MustRunAlone(Exception):
    pass


class Isolation:
    def __init__(self, call: Call, session: Session, forecast: Forecast, *, alone: bool) -> None:
        self.session = session
        self._call = call
        self._forecast = forecast
        self._needs = None if alone or session.writes_alone else Needs(call)
        """None for the only writer."""
        self._held: dict[int, bool] = {}
        self._locked_rows: set[Target] = set()

    async def pass_gate(self) -> None:
        self._held = {GATE: True} if self._needs is None else {GATE: False, **self._forecast.locks}
        await self.session.lock(self._held)

    async def begin_with(self, *steps: Step) -> Sequence[int]:
        """Run the write's first statements, in one round trip with ours. Returns the rows that each matched."""
        if self.session.writes_alone:
            return await self.session.execute_all(steps)
        # A replica on another snapshot may lock other columns than ours, so the two must not overlap.
        scheme = (locks.adoption if self._needs is None else locks.in_force)(self._call.catalog.lock_scheme)
        targets = self._forecast.targets
        has_scheme, *counts = await self.session.execute_all([scheme, *steps, *self._row_locks(targets)])
        if not has_scheme:
            raise _MustRunAlone
        self._locked_rows.update(compress(targets, counts[len(steps) :]))
        return counts[: len(steps)]

    async def settled(self, make_plan: Callable[[], Awaitable[Plan]]) -> Plan:
        """Plans; if that shows that locks were missing, takes them in order and plans again under them.

        `make_plan` reads through `watched`.
        """
        if self.session.writes_alone:
            return await make_plan()
        for _ in range(1 + _MOST_ROUNDS):
            plan = await make_plan()
            if self._needs is not None:
                self._needs.planned(plan)
            lacked_locks, lacked_rows = await self._lock_needs(), await self._lock_rows(plan)
            if not (lacked_locks or lacked_rows):
                return plan
        raise _MustRunAlone

    def watched(self, reading: Reading[T], *, own_rows: bool = False) -> Reading[T]:
        return reading if self._needs is None else self._needs.watched(reading, own_rows=own_rows)

    async def checked(self, check: Callable[[], Reading[None]]) -> None:
        """Run a check that follows the writes, again if it turns out to need more locks."""
        for _ in range(_MOST_ROUNDS):
            await self._call.run(self.session, self.watched(check()))
            if not await self._lock_needs():
                return
        raise _MustRunAlone

    def wrote(self, model: ObjectModel, row: Mapping[str, Any], *, new: bool) -> None:
        """Note a row as the database kept it. Nobody sees it before the commit, so it is not too late to lock it."""
        if self._needs is not None:
            self._needs.wrote(model, row, new=new)

    async def _lock_needs(self) -> bool:
        """Returns whether any lock was missing."""
        if self._needs is None:
            return False
        if self._needs.reads_a_view:
            raise _MustRunAlone
        if missing := self._needs.beyond(self._held):
            await self.session.lock(missing)
            self._held |= missing
        return bool(missing)

    async def _lock_rows(self, plan: Plan) -> bool:
        """The other locks bind only capgate. These also keep other programs off the rows that we update."""
        if missing := [target for target in targets_of(plan) if target not in self._locked_rows]:
            await self.session.execute_all(self._row_locks(missing))
            self._locked_rows.update(missing)
        return bool(missing)

    def _row_locks(self, targets: Iterable[Target]) -> list[Step]:
        tables, tenant = self._call.catalog.tables, self._call.caller.tenant
        return [row_lock(tables[target.object], target.stored_key, tenant) for target in targets]


async def write_isolated(
    call: Call,
    forecast: Forecast | None,
    planning: Callable[[], Reading[Plan]],
    work: Callable[[Isolation], Awaitable[T]],
) -> T:
    """One transaction. A write that keeps meeting deadlocks runs alone, so writers never fail each other."""
    tries = 0

    async def attempt(session: Session) -> T:
        nonlocal tries, forecast
        tries += 1
        # So that locks come before the claim of the key on every replica: two tries of a call would often deadlock.
        if forecast is None and not session.writes_alone:
            with suppress(CallError):  # The plan under the claim has the last word.
                _, forecast = await plan_and_forecast(call, planning(), session)
        isolation = Isolation(call, session, forecast or NO_FORECAST, alone=tries > _TRIES_BESIDE_OTHERS)
        await isolation.pass_gate()
        return await work(isolation)

    try:
        return await call.database.write(attempt)
    except _MustRunAlone:
        tries = _TRIES_BESIDE_OTHERS
        return await call.database.write(attempt)
