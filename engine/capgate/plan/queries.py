"""What planning asks of a store, and what it gets back."""

from collections.abc import Callable, Collection, Generator, Sequence
from typing import Any, NamedTuple, TypeVar

from capgate.errors import CallError, ErrorCode
from capgate.plan.conditions import NEVER, Condition, all_of, one_of
from capgate.snapshot.model import ObjectModel
from capgate.text import ticked
from capgate.values.record_ids import Key, format_record_id

T = TypeVar("T")
Position = Sequence[Any]
"""Where a row stands in a query's order, in JSON values that mean something only to the store."""

LARGEST_BATCH = 2048


class Row(dict[str, Any]):
    """A row of the caller's tenant: typed values by field. A stored value that does not fit its type is absent."""

    __slots__ = ("key", "org", "stored_key")

    key: Key
    """With None for a part that is null or does not fit its type."""
    org: str | None
    stored_key: Key
    """The key as the database spells it."""


class Query(NamedTuple):
    model: ObjectModel
    fields: frozenset[str]
    where: Condition
    limit: int
    order_by: tuple[str, ...] = ()
    """Field names, with `-` before a descending one. The key always follows."""
    after: Position | None = None
    org: str | None = None
    """A hint, like `where`."""


class Batch(NamedTuple):
    rows: list[Row]
    positions: list[Position]
    resume_after: Position | None
    """None once no more rows follow."""


Reading = Generator[Query, Batch, T]
"""A pure computation that pauses whenever it needs rows."""


def select(query: Query, keep: Callable[[Row], bool]) -> Reading[list[Row]]:
    """Up to `query.limit` rows that pass `keep`, which has the last word on what `query.where` hints at."""
    wanted = query.limit
    found: list[Row] = []
    while query.where is not NEVER and len(found) < wanted:
        batch = yield query
        found += filter(keep, batch.rows)
        if batch.resume_after is None:
            break
        query = query._replace(after=batch.resume_after, limit=grown(query.limit))
    return found[:wanted]


def grown(limit: int) -> int:
    """The size of the next batch, after one that held too few wanted rows."""
    return max(limit, min(limit * 4, LARGEST_BATCH))


def matching(names: Sequence[str], wanted: Collection[Key]) -> Condition:
    """Met by the rows whose values for `names` are one of the `wanted` tuples, and by any mix of those values."""
    return all_of(map(one_of, names, zip(*wanted, strict=True))) if wanted else NEVER


def select_matching(
    model: ObjectModel, fields: frozenset[str], names: Sequence[str], wanted: Collection[Key], limit: int
) -> Reading[list[Row]]:
    """The rows whose values for `names` are one of the `wanted` tuples, in a number of queries that does not grow."""
    return select(
        Query(model, fields, matching(names, wanted), limit), lambda row: tuple(map(row.get, names)) in wanted
    )


def record_id_of(model: ObjectModel, row: Row) -> str:
    if None in row.key:
        message = f"A stored key of {ticked(model.name)} is null, or does not fit its published type."
        raise CallError(ErrorCode.OUTPUT_SCHEMA_INVALID, message, rule="output")
    return format_record_id(model.key_kinds, row.key)
