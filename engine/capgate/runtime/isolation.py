"""Keeping one write's reads true until it commits, on a database that lets writes run side by side.

Every write shares the gate. Whoever holds it exclusively is the only writer: a revocation, so that no write which
missed it commits later, and an action for which finer locks would not be enough.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, TypeVar

from capgate.plan.changes import Change, Plan
from capgate.plan.queries import Reading
from capgate.runtime.call import Call
from capgate.snapshot.model import ObjectModel
from capgate.store import locks
from capgate.store.database import GATE, Session
from capgate.store.writing import lock_rows

T = TypeVar("T")

_TRIES_BESIDE_OTHERS = 2
_MOST_ROUNDS = 4


class _MustRunAlone(Exception):
    pass


class Isolation:
    def __init__(self, call: Call, session: Session, *, alone: bool) -> None:
        self.session = session
        self._call = call
        self._alone = alone or session.writes_alone
        self._scheme = call.catalog.lock_scheme
        self._claims = locks.Claims(self._scheme, call.caller.tenant)
        self._held: dict[int, bool] = {}

    async def enter(self) -> None:
        if self.session.writes_alone:
            return
        await self.session.lock({GATE: self._alone})
        # A replica on another snapshot may lock other columns than ours, so the two must not overlap.
        if self._alone:
            await locks.adopt(self.session, self._scheme)
        elif await locks.scheme_in_force(self.session) != self._scheme.digest:
            raise _MustRunAlone

    async def settled(self, make_plan: Callable[[], Awaitable[Plan]]) -> Plan:
        """Plans to learn which locks are needed, takes them in order, and plans again under them.

        `make_plan` reads through `watched`, and raises unless it gives the same target rows each time.
        """
        plan = await make_plan()
        if self.session.writes_alone:
            return plan
        await self._lock_for(plan)
        # The locks above bind only capgate. These also keep other programs off the rows that we update.
        for name, changes in sorted(_by_object(each for each in plan.changes if each.target is not None).items()):
            rows = [each.target for each in changes if each.target is not None]
            await lock_rows(self.session, self._call.catalog.tables[name], rows, self._call.caller.tenant)
        for _ in range(_MOST_ROUNDS):
            plan = await make_plan()
            if not await self._lock_for(plan):
                return plan
        raise _MustRunAlone

    def watched(self, reading: Reading[T], *, own_rows: bool = False) -> Reading[T]:
        """The same reading, with its queries noted. With `own_rows` it finds only what this transaction wrote."""
        return reading if self._alone else self._watch(reading, own_rows)

    def _watch(self, reading: Reading[T], own_rows: bool) -> Reading[T]:
        try:
            query = next(reading)
            while True:
                if self._call.catalog.tables[query.model.name].info.is_view:
                    raise _MustRunAlone  # Nothing says which writes change it.
                if not own_rows:
                    self._claims.read(query)
                anchors = filter(None, self._scheme.anchors(query.model).values())
                query = reading.send((yield query._replace(fields=query.fields.union(anchors))))
        except StopIteration as finished:
            result: T = finished.value
            return result

    async def checked(self, check: Callable[[], Reading[None]]) -> None:
        """Run a check that follows the writes, again if it turns out to need more locks."""
        for _ in range(_MOST_ROUNDS):
            await self._call.run(self.session, self.watched(check()))
            if not await self._lock_claims():
                return
        raise _MustRunAlone

    def wrote(self, model: ObjectModel, row: Mapping[str, Any], *, new: bool) -> None:
        """Note a row as the database kept it. Nobody sees it before the commit, so it is not too late to lock it."""
        if not self._alone:
            self._claims.write(model, [row], new=new)

    async def _lock_for(self, plan: Plan) -> bool:
        for changes in () if self._alone else _by_object(plan.changes).values():
            model = changes[0].model
            if created := [each.values for each in changes if each.target is None]:
                self._claims.write(model, created, new=True)
            if updated := [row for each in changes if each.target is not None for row in (each.target, each.values)]:
                self._claims.write(model, updated, new=False)
        return await self._lock_claims()

    async def _lock_claims(self) -> bool:
        """Returns whether any lock was missing."""
        if missing := self._claims.missing(self._held):
            await self.session.lock(missing)
            self._held |= missing
        return bool(missing)


def _by_object(changes: Iterable[Change]) -> dict[str, list[Change]]:
    groups: dict[str, list[Change]] = {}
    for change in changes:
        groups.setdefault(change.model.name, []).append(change)
    return groups


async def write_isolated(call: Call, work: Callable[[Isolation], Awaitable[T]]) -> T:
    """One transaction. A write that keeps meeting deadlocks runs alone, so writers never fail each other."""
    tries = 0

    async def attempt(session: Session) -> T:
        nonlocal tries
        tries += 1
        isolation = Isolation(call, session, alone=tries > _TRIES_BESIDE_OTHERS)
        await isolation.enter()
        return await work(isolation)

    try:
        return await call.database.write(attempt)
    except _MustRunAlone:
        tries = _TRIES_BESIDE_OTHERS
        return await call.database.write(attempt)
