"""Learning what a write needs to have locked, by watching what it reads and what it plans."""

from collections.abc import Mapping
from typing import Any, TypeVar

from capgate.plan.changes import Change, Plan
from capgate.plan.queries import Reading
from capgate.runtime.call import Call
from capgate.runtime.forecasts import Forecast, Target
from capgate.snapshot.model import ObjectModel
from capgate.store.database import Locks, Session
from capgate.store.locks import Claims

T = TypeVar("T")


class Needs:
    def __init__(self, call: Call) -> None:
        self._tables = call.catalog.tables
        self._scheme = call.catalog.lock_scheme
        self._claims = Claims(self._scheme, call.caller.tenant)
        self.reads_a_view = False
        """Nothing says which writes change a view, so no set of locks is enough."""

    def watched(self, reading: Reading[T], *, own_rows: bool = False) -> Reading[T]:
        """The same reading, with its queries noted. With `own_rows` it finds only what this transaction wrote."""
        try:
            query = next(reading)
            while True:
                self.reads_a_view |= self._tables[query.model.name].info.is_view
                if not own_rows:
                    self._claims.read(query)
                anchors = filter(None, self._scheme.anchors(query.model).values())
                query = reading.send((yield query._replace(fields=query.fields.union(anchors))))
        except StopIteration as finished:
            result: T = finished.value
            return result

    def planned(self, plan: Plan) -> None:
        by_object: dict[str, list[Change]] = {}
        for change in plan.changes:
            by_object.setdefault(change.model.name, []).append(change)
        for changes in by_object.values():
            model = changes[0].model
            if created := [each.values for each in changes if each.target is None]:
                self._claims.write(model, created, new=True)
            if updated := [row for each in changes if each.target is not None for row in (each.target, each.values)]:
                self._claims.write(model, updated, new=False)

    def wrote(self, model: ObjectModel, row: Mapping[str, Any], *, new: bool) -> None:
        self._claims.write(model, [row], new=new)

    def beyond(self, held: Locks) -> Locks:
        return self._claims.missing(held)


def targets_of(plan: Plan) -> list[Target]:
    """In the order in which everyone locks them."""
    rows = ((change.model.name, change.target) for change in plan.changes if change.target is not None)
    return sorted((Target(name, row.key, row.stored_key) for name, row in rows), key=lambda target: target[:2])


async def plan_and_forecast(call: Call, planning: Reading[Plan], session: Session) -> tuple[Plan, Forecast | None]:
    """There is no forecast where writes take no locks."""
    if session.writes_alone:
        return await call.run(session, planning), None
    needs = Needs(call)
    plan = await call.run(session, needs.watched(planning))
    needs.planned(plan)
    return plan, Forecast(needs.beyond({}), targets_of(plan))
