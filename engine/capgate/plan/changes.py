"""A plan: every row that an action writes, with its fields and values."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from capgate.plan.queries import Row
from capgate.snapshot.model import ObjectModel
from capgate.values.wire import canonical


@dataclass(eq=False, slots=True)
class Change:
    """The writes to one row. Only the planner adds to it."""

    model: ObjectModel
    target: Row | None
    """The row as it stands, or None for a new one."""
    returns: tuple[str, ...] = ()
    values: dict[str, Any] = field(default_factory=dict)
    differences: dict[str, Any] = field(default_factory=dict)
    """For the fields of `values` that came from `add`."""
    links: dict[str, int] = field(default_factory=dict)
    """Fields that take the key of an earlier change, by its index."""
    copied: set[str] = field(default_factory=set)
    shown: dict[str, None] = field(default_factory=dict)

    def old_value(self, name: str) -> Any:
        return None if self.target is None else self.target.get(name)


class Plan(NamedTuple):
    record: Row | None
    changes: tuple[Change, ...]
    main: Change | None
    """The row that the result describes, when there is no record."""
    summary: str | None

    def essence(self) -> list[Any]:
        """What a person accepts. It holds differences instead of sums, so a busy counter does not change it."""
        return [
            [
                change.model.name,
                change.target and canonical(change.target.key),
                canonical(change.values | change.differences),
                change.links,
            ]
            for change in self.changes
        ]
