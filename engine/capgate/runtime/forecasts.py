"""What a write will have to lock, remembered from the plan that the person was shown.

It is only a hint, which spares the write a second plan. The write still locks whatever else it turns out to need.
"""

from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

from capgate.store.database import Locks
from capgate.values.record_ids import Key

_MOST_KEPT = 20_000
"""Locks and rows, in all forecasts together."""


class Target(NamedTuple):
    """A row that a plan updates."""

    object: str
    key: Key
    stored_key: Key


class Forecast(NamedTuple):
    locks: Locks
    targets: Sequence[Target]

    @property
    def size(self) -> int:
        return 1 + len(self.locks) + len(self.targets)


NO_FORECAST = Forecast({}, ())


class Forecasts:
    """By receipt key, for the latest prompts of this replica."""

    def __init__(self) -> None:
        self._kept = OrderedDict[str, Forecast]()
        self._size = 0

    def keep(self, call_key: str, forecast: Forecast) -> None:
        self.take(call_key)
        self._kept[call_key] = forecast
        self._size += forecast.size
        while self._size > _MOST_KEPT:
            self.take(next(iter(self._kept)))

    def take(self, call_key: str) -> Forecast | None:
        if forecast := self._kept.pop(call_key, None):
            self._size -= forecast.size
        return forecast
