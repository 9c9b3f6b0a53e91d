"""The type of a field or parameter, with its limits."""

from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache, cached_property
from typing import Any, ClassVar, Literal

TypeName = Literal[
    "string", "boolean", "number", "integer", "bigint", "decimal",
    "date", "timestamp", "uuid", "array", "object", "json",
]  # fmt: skip

NUMERIC_TYPES = frozenset({"number", "integer", "bigint", "decimal"})
TIME_TYPES = frozenset({"date", "timestamp"})
JSON_TYPES = frozenset({"array", "object", "json"})


@cache
def camel_case(name: str) -> str:
    first, *rest = name.rstrip("_").split("_")
    return first + "".join(map(str.capitalize, rest))


class Stored:
    """Marks a dataclass that is written to JSON: with camelCase keys, and closed when it is read back."""

    __slots__ = ()
    __pydantic_config__: ClassVar[Any] = {"alias_generator": camel_case, "extra": "forbid"}


@dataclass(frozen=True, kw_only=True)
class FieldType(Stored):
    type: TypeName
    description: str | None = None
    nullable: bool = False
    enum: tuple[Any, ...] | None = None
    """In wire form."""
    minimum: Decimal | None = None
    maximum: Decimal | None = None
    min_length: int | None = None
    max_length: int | None = None
    min_items: int | None = None
    max_items: int | None = None
    precision: int | None = None
    scale: int | None = None
    zone: str | None = None
    items: "FieldType | None" = None
    properties: dict[str, "FieldType"] = field(default_factory=dict)
    required: tuple[str, ...] = ()

    @property
    def item_type(self) -> "FieldType":
        return self.items or ANY_JSON

    @cached_property
    def has_limits(self) -> bool:
        """Whether a value of the right type, other than null, can still be refused."""
        return self != FieldType(type=self.type, description=self.description, nullable=self.nullable, zone=self.zone)

    @cached_property
    def quantum(self) -> Decimal | None:
        """The smallest step of a decimal with a scale."""
        return None if self.scale is None else Decimal(1).scaleb(-self.scale)

    @cached_property
    def shape_as_json(self) -> dict[str, Any]:
        """As the snapshot would store `shape()`. Locks and receipts hold it, so its form must not change."""
        members = {name: member.shape_as_json for name, member in self.properties.items()}
        parts = {
            "type": self.type,
            "zone": self.zone,
            "items": self.items and self.items.shape_as_json,
            "properties": members,
        }
        return {key: part for key, part in parts.items() if part}

    def shape(self) -> "FieldType":
        """What kind of value this is, without prose, limits or nullability."""
        return FieldType(
            type=self.type,
            zone=self.zone,
            items=self.items and self.items.shape(),
            properties={name: member.shape() for name, member in self.properties.items()},
        )


ANY_JSON = FieldType(type="json", nullable=True)
