"""An authorised call, and the variables that its expressions see."""

from collections.abc import Mapping
from datetime import datetime
from types import MappingProxyType
from typing import Any, NamedTuple, NoReturn

from capgate.expr import EvaluationError
from capgate.policy.access import Access
from capgate.policy.identity import Caller
from capgate.snapshot.model import ObjectModel
from capgate.snapshot.snapshot import Snapshot
from capgate.values.record_ids import Key


class Variables(dict[str, Any]):
    """A `let` that failed is kept apart, and is an error only where it is used."""

    _failures: Mapping[str, EvaluationError] = MappingProxyType({})

    def fail(self, name: str, error: EvaluationError) -> None:
        self._failures = {**self._failures, name: error}

    def __missing__(self, name: str) -> NoReturn:
        raise self._failures.get(name) or EvaluationError(f"`{name}` is not available")


class Context(NamedTuple):
    """A call whose caller, record ID and arguments have passed every check that needs no rows."""

    snapshot: Snapshot
    caller: Caller
    access: Access
    key: Key | None
    arguments: dict[str, Any]
    now: datetime

    def variables(self, now: datetime | None = None) -> Variables:
        return Variables(
            caller=self.caller.for_cel, capability=self.access.for_cel, args=self.arguments, now=now or self.now
        )

    def model(self, name: str) -> ObjectModel:
        return self.snapshot.content.objects[name]

    def fields_of(self, model: ObjectModel) -> frozenset[str]:
        """Every field of `model` that this call may need, so that no other column is ever read."""
        capability = self.access.capability
        of_record = capability.policy_fields if model is self.access.model else ()
        return model.policy_fields.union(capability.uses.get(model.name, ()), of_record)
