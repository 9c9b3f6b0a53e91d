"""Date and timestamp fields. A column with a zone is read and written in UTC; one without, in the field's zone."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from capgate.plan.conditions import Operator
from capgate.store.columns import Tests, zoneless
from capgate.store.native.types import NativeColumn
from capgate.values import times
from capgate.values.wire import BadValue, to_wire


class Time(NativeColumn):
    def encode(self, value: Any) -> Any:
        if self.kind.type == "date":
            return to_wire(self.kind, value)
        digits = self.native.scale
        if digits is not None and value.microsecond % 10 ** (6 - digits):
            raise BadValue(f"has more than the {digits} decimals of a second that its column keeps")
        return zoneless(value, self._zone).isoformat(" ")

    @property
    def _zone(self) -> str | None:
        return None if self.native.zoned else self.kind.zone

    def decode(self, stored: Any) -> Any:
        try:
            moment = datetime.fromisoformat(stored)
            if self.native.zoned:
                return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
            return times.anchored(moment, self.kind.zone)
        except (ValueError, OverflowError):
            raise BadValue("is not a time in the years 1 to 9999") from None

    def spellings(self, value: Any) -> Sequence[Any] | None:
        # In a zone with daylight saving, two readings of the clock can be one instant.
        return [self._text(value)] if isinstance(value, datetime) and self._zone is None else None

    def tests(self, operator: Operator, value: Any) -> Tests:
        if not isinstance(value, datetime) or operator[0] not in "<>" or not 1 < value.year < 9999:
            return ()
        slack = timedelta(days=1 if self._zone else 0)
        return [(self.comparisons[operator[0] + "="], self._text(value + (slack if operator[0] == "<" else -slack)))]

    def _text(self, value: datetime) -> str:
        moment = times.wall_clock(value, None)
        return moment.date().isoformat() if self.kind.type == "date" else moment.isoformat(" ")


class TimeAsText(NativeColumn):
    def encode(self, value: Any) -> Any:
        return to_wire(self.kind, value)
