"""Planning a read: SQL narrows the rows, and the filters and policies here have the last word on each."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from capgate.plan.conditions import NEVER, Compare, Condition, all_of, one_of
from capgate.plan.context import Context
from capgate.plan.narrowing import narrow_to_policies, narrow_to_rules
from capgate.plan.queries import Position, Query, Reading, Row, grown
from capgate.plan.requirements import establish
from capgate.plan.visibility import hiding_rules
from capgate.policy.decision import check_policies

MAX_SCANNED_ROWS = 10_000


class Page(NamedTuple):
    rows: list[Row]
    resume_after: Position | None


class _Filter(NamedTuple):
    field: str
    hint: Condition
    accepts: Callable[[Any], bool]


def read_page(context: Context, limit: int, after: Position | None) -> Reading[Page]:
    access = context.access
    filters = list(_filters(context))

    def matches(row: Row) -> bool:
        for field, _, accepts in filters:  # noqa: SIM110 - `all` takes twice as long, on every row.
            if field not in row or not accepts(row[field]):
                return False
        return True

    if context.key is not None:
        record, *_ = yield from establish(context, access.request_rules, context.now)
        return Page([record] if record and matches(record) else [], None)

    row_rules = [rule for rule in access.request_rules if "record" in rule.variables]
    call_rules = [rule for rule in access.request_rules if "record" not in rule.variables]
    _, variables, _ = yield from establish(context, call_rules, context.now)

    def wanted(row: Row) -> bool:
        variables["record"] = row
        return matches(row) and check_policies(row_rules, variables).allowed

    model = access.model
    hints = (each.hint for each in filters)
    where = all_of([*hints, narrow_to_policies(context, model), narrow_to_rules(context, row_rules)])
    if where is NEVER:
        return Page([], None)
    order = access.capability.order_by
    query = Query(model, context.fields_of(model), where, limit + 1, order, after, context.caller.org)
    return (yield from _scan(context, query, wanted if row_rules else matches, limit))


def _scan(context: Context, query: Query, wanted: Callable[[Row], bool], limit: int) -> Reading[Page]:
    """Stops at a full page, or after a bounded number of rows when SQL could not narrow them."""
    found: list[tuple[Row, Position]] = []
    scanned = 0
    while True:
        batch = yield query
        candidates = [pair for pair in zip(batch.rows, batch.positions, strict=True) if wanted(pair[0])]
        verdicts = yield from hiding_rules(context, query.model, [row for row, _ in candidates])
        found += (pair for pair, rule in zip(candidates, verdicts, strict=True) if rule is None)
        scanned += query.limit
        if len(found) > limit:
            return Page([row for row, _ in found[:limit]], found[limit - 1][1])
        if batch.resume_after is None or scanned >= MAX_SCANNED_ROWS:
            return Page([row for row, _ in found], batch.resume_after)
        query = query._replace(after=batch.resume_after, limit=min(grown(query.limit), MAX_SCANNED_ROWS - scanned))


def _filters(context: Context) -> Iterator[_Filter]:
    for name, value in context.arguments.items():
        if name in context.access.model.fields:
            yield from _filters_on(name, context.access.capability.match.get(name, "equals"), value)


def _filters_on(name: str, match: str, value: Any) -> Iterator[_Filter]:
    if match == "contains":
        part = value.casefold()
        yield _Filter(name, Compare(name, "contains", part), lambda text: text is not None and part in text.casefold())
    elif match == "range":
        if (low := value.get("from")) is not None:
            yield _Filter(name, Compare(name, ">=", low), lambda stored: stored is not None and stored >= low)
        if (high := value.get("to")) is not None:
            yield _Filter(name, Compare(name, "<=", high), lambda stored: stored is not None and stored <= high)
    else:
        yield _Filter(name, one_of(name, [value]), lambda stored: bool(stored == value))
