"""Comparing what a case expects with what came back and what is stored. Only the fields that it gives count."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from capgate.errors import CallError
from capgate.review.explaining.parts import shown
from capgate.review.testing.cases import SUCCESS, TENANT, Case, GivenRow
from capgate.snapshot.model import ObjectModel
from capgate.text import counted, printable, ticked
from capgate.values.canonical import JsonObject
from capgate.values.wire import canonical, from_wire

Stored = Mapping[str, Any]


def is_rule(expected: str, rule: str | None) -> bool:
    """`refund-limits/large-refund` is named by that, and by either part."""
    return rule is not None and (rule == expected or rule.startswith(f"{expected}/") or rule.endswith(f"/{expected}"))


def outcome_difference(case: Case, error: CallError | None) -> str | None:
    if error is None:
        if case.expect == SUCCESS:
            return None
    elif (
        error.code == case.expect
        and (case.rule is None or is_rule(case.rule, error.rule))
        and case.field in (None, error.field)
    ):
        return None
    got = SUCCESS if error is None else _outcome(error.code, error.rule, error.field)
    return f"expected {_outcome(case.expect, case.rule, case.field)}, got {got}"


def _outcome(code: str, rule: str | None, field: str | None) -> str:
    return code + (f" by {ticked(rule, 200)}" if rule else "") + (f" on {ticked(field)}" if field else "")


def result_differences(case: Case, model: ObjectModel, records: Sequence[JsonObject]) -> Iterator[str]:
    """`records` are an action's one `record`, or a read's items."""
    rows = [
        {name: from_wire(model.fields[name].kind, value, trusted=True) for name, value in record.items()}
        for record in records
    ]
    if case.result:
        yield from (f"result: {each}" for each in _differences(case.result, rows[0]))
    if case.items is None:
        return
    if len(rows) != len(case.items):
        names = list(dict.fromkeys(name for item in case.items for name in item.values)) or model.key
        got = [_row({name: row[name] for name in names if name in row}) for row in rows[:10]]
        yield f"expected {counted(len(case.items), 'item')}, got {len(rows):,}" + (f": {', '.join(got)}" if got else "")
        return
    for number, (item, row) in enumerate(zip(case.items, rows, strict=True), 1):
        yield from (f"item {number}: {each}" for each in _differences(item, row))


def row_differences(
    model: ObjectModel, expected: Sequence[GivenRow], stored: Sequence[Stored], tenant: str | None
) -> Iterator[str]:
    """Each expected row needs a stored row of its own."""
    candidates = [_candidates(model, row, stored, tenant) for row in expected]
    fitting = [
        [index for index in indexes if not _differences(row, stored[index])]
        for row, indexes in zip(expected, candidates, strict=True)
    ]
    holders: dict[int, int] = {}

    def assign(wanted: int, tried: set[int]) -> bool:
        """Take a free row, or one whose holder can move to another."""
        for index in sorted(fitting[wanted], key=holders.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in holders or assign(holders[index], tried):
                    holders[index] = wanted
                    return True
        return False

    for wanted in [each for each in range(len(expected)) if not assign(each, set())]:
        row = expected[wanted]
        free = [stored[index] for index in candidates[wanted] if index not in holders]
        if not free:
            yield f"{model.name} has no {'other ' if fitting[wanted] else ''}row {_row(row.values)} ({row.place})"
            continue
        nearest = min(reversed(free), key=lambda each: len(_differences(row, each)))
        key = _row({name: nearest.get(name) for name in model.key})
        lead = key if row.values.keys() >= set(model.key) else f"has no row {_row(row.values)}; in the nearest, {key}"
        yield f"{model.name} {lead}: {'; '.join(_differences(row, nearest))} ({row.place})"


def _candidates(model: ObjectModel, row: GivenRow, stored: Sequence[Stored], tenant: str | None) -> list[int]:
    """A key names one row: the caller's tenant's, if several tenants use that key."""
    if not row.values.keys() >= set(model.key):
        return list(range(len(stored)))
    same = [index for index, each in enumerate(stored) if all(each.get(name) == row.values[name] for name in model.key)]
    return [index for index in same if stored[index].get(TENANT) == row.values.get(TENANT, tenant)] or same


def _differences(expected: GivenRow, row: Stored) -> list[str]:
    return [
        f"expected {ticked(name)} to be {shown(value)}, got {shown(row[name]) if name in row else 'no such field'}"
        for name, value in expected.values.items()
        if name not in row or canonical(row[name]) != canonical(value)
    ]


def _row(values: Stored) -> str:
    return "{" + ", ".join(f"{printable(name)}: {shown(value)}" for name, value in values.items()) + "}"
