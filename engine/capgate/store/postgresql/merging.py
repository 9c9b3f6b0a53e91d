"""Several statements as one, since a round trip costs more than most statements do."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from operator import itemgetter
from typing import Any

from sqlalchemy.dialects.postgresql.base import PGDialect

from capgate.store.database import Statement, Step

# With `%s` for each value, so that the placeholders can be numbered once the parts are joined.
_UNNUMBERED = PGDialect(paramstyle="format")  # type: ignore[no-untyped-call]


def round_trips(steps: Sequence[Step]) -> Iterator[tuple[str, list[list[Any]]]]:
    """Queries, each with its values for each time that it is run. Their columns, in order, are the steps' row counts.

    A statement that repeats is not merged with others, so that the number of distinct queries stays small.
    """
    runs = [list(run) for _, run in groupby(steps, key=itemgetter(0))]
    for repeats, neighbours in groupby(runs, key=lambda run: len(run) > 1):
        if repeats:
            yield from ((_counting(run[0][0]), [_values([step]) for step in run]) for run in neighbours)
        else:
            merged = [step for [step] in neighbours]
            yield _counting(*map(itemgetter(0), merged)), [_values(merged)]


def _values(steps: Sequence[Step]) -> list[Any]:
    values = []
    for statement, parameters in steps:
        values += statement.bound(_UNNUMBERED, parameters)[1]
    return values


@lru_cache(maxsize=512)
def _counting(*statements: Statement) -> str:
    parts, counts, placeholders = [], [], 0
    for number, statement in enumerate(statements):
        sql, values = statement.bound(_UNNUMBERED, {})
        parts.append(f"capgate_part_{number} AS ({sql}{' RETURNING 1' if statement.clause.is_dml else ''})")
        counts.append(f"(SELECT count(*) FROM capgate_part_{number})")
        placeholders += len(values)
    return f"WITH {', '.join(parts)} SELECT {', '.join(counts)}" % tuple(f"${n + 1}" for n in range(placeholders))
