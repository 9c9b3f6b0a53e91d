"""The shape of each kind of manifest. What the names in them mean is checked by the stages that follow."""

from collections.abc import Set as AbstractSet
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Discriminator, Field, Tag, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from capgate.compiler.diagnostics import EVERY_NAME
from capgate.compiler.sources import Node, Text, YamlMap
from capgate.snapshot.model import Behavior, Match, Risk, Stamp, StepType
from capgate.values.fields import TypeName, camel_case

API_VERSION = "capgate/v1"

Count = Annotated[int, Field(ge=0, le=2**31)]
Positive = Annotated[int, Field(ge=1, le=2**31)]
Names = tuple[Text, ...]
NamesOrAll = Annotated[
    Annotated[Names, Tag("$list")] | Annotated[Literal["all"], Tag("$all")],
    Discriminator(lambda value: "$all" if value == "all" else "$list"),
]


class Part(BaseModel):
    """A mapping in a manifest. An unknown key is set aside in the context, so that the rest is still checked."""

    model_config = ConfigDict(alias_generator=camel_case, extra="forbid", frozen=True, defer_build=True)

    origin: SkipJsonSchema[Any] = Field(None, alias="$origin", repr=False)

    @model_validator(mode="before")
    @classmethod
    def _set_unknown_keys_aside(cls, data: object, info: ValidationInfo[Any]) -> object:
        if not isinstance(data, YamlMap):
            return data
        keys = _keys_of(cls)
        known: dict[str, object] = {"$origin": data}
        for key, value in data.items():
            if key not in keys:
                info.context.append((key, data, keys))
            elif keys[key] or not (isinstance(value, Text) and value.is_null):
                known[str(key)] = value
        return known

    def at(self, key: str) -> Node:
        """The value of `key` as it was written, or else this mapping."""
        node: Node = self.origin.get(key, self.origin)
        return node

    def key_at(self, key: str) -> Node:
        node: Node = self.origin.key(key) or self.origin
        return node

    def has(self, key: str) -> bool:
        return key in self.origin and any(camel_case(name) == key for name in self.model_fields_set)

    def lost(self, key: str) -> AbstractSet[str]:
        """The names under `key` that were reported and cut out."""
        return {EVERY_NAME} if key in self.origin.lost else getattr(self.origin.get(key), "lost", frozenset())


@cache
def _keys_of(part: type[Part]) -> dict[str, bool]:
    """Each key, with whether it is required."""
    return {camel_case(name): info.is_required() for name, info in part.model_fields.items() if name != "origin"}


class Document(Part):
    api_version: Literal["capgate/v1"]

    @property
    def is_whole(self) -> bool:
        """If it is not, what seems to be missing or unused may only have been cut out."""
        return not self.origin.damaged


class TypeDoc(Part):
    type: TypeName
    description: Text | None = None
    nullable: bool = False
    enum: tuple[Any, ...] | None = None
    minimum: Text | None = None
    maximum: Text | None = None
    min_length: Count | None = None
    max_length: Count | None = None
    min_items: Count | None = None
    max_items: Count | None = None
    precision: Annotated[int, Field(ge=1, le=100)] | None = None
    scale: Annotated[int, Field(ge=0, le=100)] | None = None
    zone: Text | None = None
    items: "TypeDoc | None" = None
    properties: "dict[Text, TypeDoc] | None" = None
    required: Names | None = None


class FieldDoc(TypeDoc):
    column: Text | None = None
    read_only: bool = False
    sensitive: bool = False


class TenantDoc(Part):
    column: Text | None = None
    fixed: Text | None = None


class OrgDoc(Part):
    column: Text


class StampsDoc(Part):
    created_by: Text | None = None
    updated_by: Text | None = None
    created_org: Text | None = None
    created_at: Text | None = None
    updated_at: Text | None = None

    def columns(self) -> dict[Stamp, Text]:
        stamps: dict[Any, Text] = {camel_case(name): column for name, column in self if isinstance(column, Text)}
        return stamps


class ObjectDoc(Document):
    kind: Literal["Object"]
    name: Text
    description: Text | None = None
    table: Text
    schema_: Text | None = None
    key: Annotated[Names, Field(min_length=1)]
    tenant: TenantDoc
    org: OrgDoc | None = None
    stamps: StampsDoc | None = None
    history: Names = ()
    fields: dict[Text, FieldDoc]


class RuleDoc(Part):
    name: Text | None = None
    when: Text | None = None
    that: Text
    message: Text | None = None


class LookupDoc(Part):
    one: Text | None = None
    all: Text | None = None
    where: dict[Text, Text]


LetDoc = Annotated[
    Annotated[LookupDoc, Tag("$lookup")] | Annotated[Text, Tag("$expression")],
    Discriminator(lambda value: "$lookup" if isinstance(value, dict) else "$expression"),
]


class StepDoc(Part):
    type: StepType
    object: Text | None = None
    name: Text | None = None
    for_each: Text | None = None
    when: Text | None = None
    target: Text | None = None
    copy_: NamesOrAll = ()
    set: dict[Text, Any] = {}
    compute: dict[Text, Text] = {}
    add: dict[Text, Text] = {}
    link: dict[Text, Text] = {}
    show: Names = ()
    returns: Names = ()


class CapabilityDoc(Document):
    kind: Literal["Capability"]
    code: Text
    version: Text
    title: Text
    description: Text
    keywords: Names = ()
    object: Text
    behavior: Behavior
    risk: Risk
    permission: Text
    visibility: Literal["DISCOVERABLE", "PRIVATE"] = "DISCOVERABLE"
    allowed_step_types: tuple[StepType, ...] | None = None
    parameters: dict[Text, TypeDoc] = {}
    allowed_fields: Names = ()
    required_fields: NamesOrAll = ()
    let: dict[Text, LetDoc] = {}
    require: tuple[RuleDoc, ...] = ()
    summary: Text | None = None
    steps: tuple[StepDoc, ...] = ()
    match: dict[Text, Match] = {}
    order_by: Names = ()
    returns: Names = ()


class StepLimitDoc(Part):
    objects: Names | None = None
    max_rows: Annotated[int, Field(ge=1, le=10_000)] = 100


class RiskLevelDoc(Part):
    behaviors: tuple[Behavior, ...] | None = None
    step_types: tuple[StepType, ...] | None = None
    confirmation: Literal["MCP_ELICITATION"] | None = None
    confirm_within: Text | None = None


class GuardrailsDoc(Document):
    kind: Literal["Guardrails"]
    step_types: dict[StepType, StepLimitDoc] | None = None
    risk_levels: dict[Risk, RiskLevelDoc] | None = None
    max_lookup_rows: Positive = 1000
    caller_attributes: dict[Text, TypeDoc] = {}


class GrantDoc(Part):
    capability: Text
    version: Text
    strategy: Literal["PINNED", "FOLLOW_MAJOR"] = "PINNED"
    allowed_fields: Names | None = None
    returns: Names | None = None
    allow_service: bool = False
    expires: Text | None = None


class ClientDoc(Document):
    kind: Literal["Client"]
    name: Text
    description: Text | None = None
    client_ids: Names = ()
    tenants: Annotated[Names, Field(min_length=1)]
    service_user: Text | None = None
    tool_names: Literal["dotted", "underscored"] = "dotted"
    calls_per_minute: Positive = 600
    grants: tuple[GrantDoc, ...] = ()


class RoleDoc(Document):
    kind: Literal["Role"]
    name: Text
    description: Text | None = None
    permissions: Names = ()


class UserDoc(Document):
    kind: Literal["User"]
    name: Text
    tenant: Text
    orgs: Names = ()
    roles: Names = ()
    attributes: dict[Text, Any] = {}


class PolicyDoc(Document):
    kind: Literal["Policy"]
    name: Text
    description: Text | None = None
    capabilities: Annotated[Names, Field(min_length=1)]
    require: Annotated[tuple[RuleDoc, ...], Field(min_length=1)]


class ThroughDoc(Part):
    object: Text
    match: Annotated[dict[Text, Text], Field(min_length=1)]


class RowPolicyDoc(Document):
    kind: Literal["RowPolicy"]
    name: Text
    description: Text | None = None
    objects: Annotated[Names, Field(min_length=1)]
    when: Text | None = None
    that: Text | None = None
    through: ThroughDoc | None = None
    message: Text | None = None
