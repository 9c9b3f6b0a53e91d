"""Which locks make concurrent actions behave as if they ran one after another.

A query takes an exclusive lock on the values of one column that it asks for: its anchor. A write takes a shared lock on
the old and new value of each column that anchors some query. So a write waits for every open transaction whose query
could match its row, and such a query waits for the write. Both also share a lock on the table, which whoever cannot
name its values, or has too many, takes exclusively instead.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from sqlalchemy import select, update

from capgate.plan.conditions import AllOf, OneOf
from capgate.plan.queries import Query
from capgate.snapshot.model import ObjectModel
from capgate.snapshot.snapshot import Snapshot
from capgate.store import own_tables as own
from capgate.store.database import Statement, Step
from capgate.values.canonical import sha256_hex
from capgate.values.wire import canonical

MOST_LOCKS_A_TABLE = 48

_IN_FORCE = Statement(select(own.state.c.id).where(own.state.c.lock_scheme == own.value("digest")))
_ADOPT = Statement(update(own.state).values(lock_scheme=own.value("digest")))

_Anchor = tuple[str, str, str]
"""A column, with the type and zone under which its values are read."""


@dataclass(frozen=True)
class LockScheme:
    """What every writer of a table must agree on. By table, because several Objects may publish one."""

    looked_up: Mapping[str, frozenset[_Anchor]]
    keys: Mapping[str, frozenset[_Anchor]]
    """These anchor the reading of a record, which refuses a missing row, so a new row need not lock them."""
    by_tenant: frozenset[str]
    digest: str
    _anchors: dict[tuple[str, bool], Mapping[_Anchor, str | None]] = field(default_factory=dict)

    def anchors(self, model: ObjectModel, *, new_row: bool = False) -> Mapping[_Anchor, str | None]:
        """Each with the Object's field for it, if it has one."""
        if (model.name, new_row) not in self._anchors:
            table = _table(model)
            fields = {_anchor(model, name): name for name in model.fields}
            anchors = self.looked_up.get(table, frozenset()) | (frozenset() if new_row else self.keys[table])
            self._anchors[model.name, new_row] = {anchor: fields.get(anchor) for anchor in anchors}
        return self._anchors[model.name, new_row]


def lock_scheme(snapshot: Snapshot) -> LockScheme:
    objects = snapshot.content.objects
    looked_up: dict[str, frozenset[_Anchor]] = {}
    for name, fields in _look_ups(snapshot):
        if fields:
            model = objects[name]
            looked_up[_table(model)] = looked_up.get(_table(model), frozenset()) | {_best_anchor(model, fields)}
    keys: dict[str, frozenset[_Anchor]] = {}
    tenancies: dict[str, set[str | None]] = {}
    for model in objects.values():
        keys[_table(model)] = keys.get(_table(model), frozenset()) | {_best_anchor(model, model.key)}
        tenancies.setdefault(_table(model), set()).add(model.tenant_column)
    by_tenant = frozenset(table for table, columns in tenancies.items() if len(columns) == 1 and None not in columns)
    facts = [
        [table, sorted(keys[table]), sorted(looked_up.get(table, ())), table in by_tenant] for table in sorted(keys)
    ]
    return LockScheme(looked_up, keys, by_tenant, sha256_hex(facts))


def _look_ups(snapshot: Snapshot) -> Iterator[tuple[str, Collection[str]]]:
    for capability in snapshot.content.capabilities.values():
        for let in capability.get("let", ()) if capability.get("steps") else ():
            if (name := let.get("one") or let.get("all")) in snapshot.content.objects:
                yield name, [each for each in let.get("where", ()) if each in snapshot.content.objects[name].fields]
    for model in snapshot.content.objects.values():
        for policy in model.row_policies:
            if policy.through:
                yield policy.through.object, policy.through.match.values()


def _table(model: ObjectModel) -> str:
    # Without the schema, which one Object may spell out and another leave to the search path.
    return model.table.lower()


def _anchor(model: ObjectModel, name: str) -> _Anchor:
    each = model.fields[name]
    return each.column, each.kind.type, each.kind.zone or ""


def _best_field(model: ObjectModel, names: Collection[str]) -> str:
    """Any would be sound. The one with the most distinct values makes the fewest calls wait."""

    def rank(name: str) -> tuple[bool, int, str]:
        each = model.fields[name]
        has_few = each.column in model.managed_columns or each.kind.type == "boolean" or bool(each.kind.enum)
        return has_few, (*model.key, name).index(name), name

    return min(names, key=rank)


def _best_anchor(model: ObjectModel, names: Collection[str]) -> _Anchor:
    return _anchor(model, _best_field(model, names))


@lru_cache(maxsize=1024, typed=True)  # A write asks for each of its keys several times.
def _lock_key(*place: Any) -> int:
    return int(sha256_hex(place)[:15], 16)


class Claims:
    """What one transaction has read and means to write."""

    def __init__(self, scheme: LockScheme, tenant: str) -> None:
        self._scheme = scheme
        self._tenant = tenant
        self._values: dict[str, dict[int, bool]] = {}
        self._whole: set[str] = set()

    def _key(self, table: str, *place: Any) -> int:
        return _lock_key(table, table in self._scheme.by_tenant and self._tenant, *place)

    def _claim(self, table: str, anchor: _Anchor, value: Any, *, exclusive: bool) -> None:
        values, key = self._values.setdefault(table, {}), self._key(table, anchor, canonical(value))
        values[key] = exclusive or values.get(key, False)

    def read(self, query: Query) -> None:
        model, table = query.model, _table(query.model)
        parts = query.where.parts if isinstance(query.where, AllOf) else [query.where]
        wanted = {part.field: part.values for part in parts if isinstance(part, OneOf)}
        name = _best_field(model, wanted) if wanted else None
        if (
            name is None
            or _anchor(model, name) not in self._scheme.anchors(model)
            or len(wanted[name]) > MOST_LOCKS_A_TABLE
        ):
            self._whole.add(table)
        else:
            for value in wanted[name]:
                self._claim(table, _anchor(model, name), value, exclusive=True)

    def write(self, model: ObjectModel, rows: Collection[Mapping[str, Any]], *, new: bool) -> None:
        """A field that a row lacks is one that the database will fill in, and is claimed once it has."""
        table, anchors = _table(model), self._scheme.anchors(model, new_row=new)
        self._values.setdefault(table, {})
        if len(rows) * len(anchors) > MOST_LOCKS_A_TABLE:
            self._whole.add(table)
        for anchor, name in anchors.items():
            if name is None:
                self._whole.add(table)
            elif table not in self._whole:
                for row in rows:
                    if row.get(name) is not None:
                        self._claim(table, anchor, row[name], exclusive=False)

    def missing(self, held: Mapping[int, bool]) -> dict[int, bool]:
        """The locks that are needed beyond `held`."""
        needed: dict[int, bool] = {}
        for table in self._whole.union(self._values):
            values, key = self._values.get(table, {}), self._key(table)
            # Once others share the table with us, asking for all of it invites a deadlock.
            too_many = len(values) > MOST_LOCKS_A_TABLE and key not in held
            needed |= {key: True} if table in self._whole or too_many or held.get(key) else {key: False, **values}
        return {key: exclusive for key, exclusive in needed.items() if key not in held or exclusive > held[key]}


def in_force(scheme: LockScheme) -> Step:
    """Matches a row if the other open writes follow this scheme too."""
    return _IN_FORCE, {"digest": scheme.digest}


def adoption(scheme: LockScheme) -> Step:
    """Only while holding the gate exclusively, so that no write under another scheme is open."""
    return _ADOPT, {"digest": scheme.digest}
