"""Between the snapshot's dataclasses and plain JSON."""

from typing import Any, TypeVar

from pydantic import TypeAdapter

from capgate.values.canonical import JsonObject
from capgate.values.fields import Stored

T = TypeVar("T", bound=Stored)


_adapters: dict[type, TypeAdapter[Any]] = {}


def _adapter(kind: type) -> TypeAdapter[Any]:
    if kind not in _adapters:
        _adapters[kind] = TypeAdapter(kind)
    return _adapters[kind]


def dump(value: Stored) -> JsonObject:
    data: JsonObject = _adapter(type(value)).dump_python(value, mode="json", by_alias=True, exclude_defaults=True)
    return data


def load(kind: type[T], data: object) -> T:
    """Raises ValueError if `data` is not exactly a `kind`."""
    value: T = _adapter(kind).validate_python(data)
    return value
