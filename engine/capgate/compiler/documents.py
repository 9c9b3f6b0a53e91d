"""The shape of manifests. What the names in them mean is checked by the stages that follow."""

from collections.abc import Set as AbstractSet
from functools import cache
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Discriminator, Field, Tag, ValidationInfo, model_validator
from pydantic.json_schema import SkipJsonSchema

from capgate.compiler.diagnostics import EVERY_NAME
from capgate.compiler.key_descriptions import describe_keys
from capgate.compiler.sources import Node, Text, YamlList, YamlMap, placed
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


def _as_cel_list(node: object) -> object:
    if isinstance(node, YamlList) and all(isinstance(item, Text) for item in node):
        return placed(f"[{', '.join(node)}]", node)
    return node


ListExpression = Annotated[Text, BeforeValidator(_as_cel_list, json_schema_input_type=Text | Names)]
"""CEL, or a YAML list whose items are CEL."""


class Part(BaseModel):
    """A mapping in a manifest. An unknown key is set aside in the context, so that the rest is still checked."""

    model_config = ConfigDict(
        alias_generator=camel_case, extra="forbid", frozen=True, defer_build=True, json_schema_extra=describe_keys
    )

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
        return key in self.origin and key in map(camel_case, self.model_fields_set)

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
    """What kind of value this is."""
    description: Text | None = None
    """Shown to agents in the schema."""
    nullable: bool = False
    """Whether the value may be null."""
    enum: tuple[Any, ...] | None = None
    """The only values that may be written."""
    minimum: Text | None = None
    """The least number that may be written."""
    maximum: Text | None = None
    """The greatest number that may be written."""
    min_length: Count | None = None
    """The fewest characters of a string."""
    max_length: Count | None = None
    """The most characters of a string."""
    min_items: Count | None = None
    """The fewest items of an array."""
    max_items: Count | None = None
    """The most items of an array."""
    precision: Annotated[int, Field(ge=1, le=100)] | None = None
    """The most digits of a decimal, in all."""
    scale: Annotated[int, Field(ge=0, le=100)] | None = None
    """The most digits of a decimal after the point."""
    zone: Text | None = None
    """The time zone of a column that stores none. Default: UTC."""
    items: "TypeDoc | None" = None
    """The type of an array's items."""
    properties: "dict[Text, TypeDoc] | None" = None
    """The type of each member of an object."""
    required: Names | None = None
    """The members that an object must have."""


class FieldDoc(TypeDoc):
    column: Text | None = None
    """The column, if its name is not the field's."""
    read_only: bool = False
    """No step may write it."""
    sensitive: bool = False
    """Its stored value never leaves the database."""


class TenantDoc(Part):
    column: Text | None = None
    """The column that holds each row's tenant."""
    fixed: Text | None = None
    """The tenant of every row."""


class OrgDoc(Part):
    column: Text
    """The column that holds each row's organisation."""


class StampsDoc(Part):
    created_by: Text | None = None
    """The column for the user who made the row."""
    updated_by: Text | None = None
    """The column for the user who last wrote it."""
    created_org: Text | None = None
    """The column for the organisation that made it."""
    created_at: Text | None = None
    """The column for when it was made."""
    updated_at: Text | None = None
    """The column for when it was last written."""

    def columns(self) -> dict[Stamp, Text]:
        stamps: dict[Any, Text] = {camel_case(name): column for name, column in self if isinstance(column, Text)}
        return stamps


class ObjectDoc(Document):
    kind: Literal["Object"]
    name: Text
    """`suite/object`, such as `shop/order`."""
    description: Text | None = None
    table: Text
    """The table in the database."""
    schema_: Text | None = None
    """The table's schema, if not the default one."""
    key: Annotated[Names, Field(min_length=1)]
    """The fields that identify a row."""
    tenant: TenantDoc
    """Which tenant a row belongs to."""
    org: OrgDoc | None = None
    """Keeps callers to the rows of their active organisation."""
    stamps: StampsDoc | None = None
    """Columns that the server fills in on each write."""
    history: Names = ()
    """The fields whose old and new values are kept."""
    fields: dict[Text, FieldDoc]
    """The columns that exist for agents."""


class RuleDoc(Part):
    name: Text | None = None
    """What the audit and tests call this rule."""
    when: Text | None = None
    """CEL: the rule applies only if this is true."""
    that: Text
    """CEL that must be true."""
    message: Text | None = None
    """What the agent is told if it is not."""


class LookupDoc(Part):
    one: Text | None = None
    """An Object: gives its one matching row, or null."""
    all: Text | None = None
    """An Object: gives all its matching rows, in key order."""
    where: dict[Text, ListExpression] = Field(default_factory=dict)
    """Fields, each with CEL for the value to match. A list means any of."""


LetDoc = Annotated[
    Annotated[LookupDoc, Tag("$lookup")] | Annotated[Text, Tag("$expression")],
    Discriminator(lambda value: "$lookup" if isinstance(value, dict) else "$expression"),
]


class StepDoc(Part):
    type: StepType
    """Whether the step changes a row or makes one."""
    object: Text | None = None
    """The Object to write. Default: the capability's."""
    name: Text | None = None
    """Names the new row, for a later step's `link`."""
    for_each: ListExpression | None = None
    """A CEL list: the step repeats with `item` and `index`."""
    when: Text | None = None
    """CEL: the step runs only if this is true."""
    target: Text | None = None
    """CEL that gives the looked-up row to change. Default: `record`."""
    copy_: NamesOrAll = ()
    """Fields that take the argument of the same name, or `all`."""
    set: dict[Text, Any] = Field(default_factory=dict)
    """Fields, each with a literal value."""
    compute: dict[Text, Text] = Field(default_factory=dict)
    """Fields, each with CEL for its value."""
    add: dict[Text, Text] = Field(default_factory=dict)
    """Fields, each with CEL for the amount to add."""
    link: dict[Text, Text] = Field(default_factory=dict)
    """Fields, each with the earlier step whose new key it takes."""
    show: Names = ()
    """The fields whose values the prompt shows."""
    returns: Names = ()
    """The new row's fields in the result's `created`."""


class CapabilityDoc(Document):
    kind: Literal["Capability"]
    code: Text
    """Dotted and in lower case, such as `shop.order.refund`."""
    version: Text
    """Such as `1.0.0`. What a published version does cannot change."""
    title: Text
    """A few words, for search results and the prompt."""
    description: Text
    """Tells an agent when to use it."""
    keywords: Names = ()
    """More words that search should find it by."""
    object: Text
    """The Object that it is about."""
    behavior: Behavior
    """Whether it writes or only reads."""
    risk: Risk
    """LOW for a read and MEDIUM for an action. HIGH never runs."""
    permission: Text
    """What one of the user's roles must hold."""
    visibility: Literal["DISCOVERABLE", "PRIVATE"] = "DISCOVERABLE"
    """MCP can neither list nor call a PRIVATE one."""
    allowed_step_types: tuple[StepType, ...] | None = None
    """Narrows the step types that the guardrails allow."""
    parameters: dict[Text, TypeDoc] = Field(default_factory=dict)
    """Inputs that are not fields of the Object."""
    allowed_fields: Names = ()
    """The fields and parameters that a caller may send; a read's filters."""
    required_fields: NamesOrAll = ()
    """Those that a caller must send, or `all`."""
    let: dict[Text, LetDoc] = Field(default_factory=dict)
    """Named CEL values and look-ups, in order."""
    require: tuple[RuleDoc, ...] = ()
    """Conditions in order. The first that fails gives the message."""
    summary: Text | None = None
    """CEL for a line of text in the prompt."""
    steps: tuple[StepDoc, ...] = ()
    """An action's writes, all in one transaction."""
    match: dict[Text, Match] = Field(default_factory=dict)
    """How a read's filters compare. Default: `equals`."""
    order_by: Names = ()
    """The fields that a read sorts by; `-id` descends."""
    returns: Names = ()
    """The fields in the result."""


class GrantDoc(Part):
    capability: Text
    """The capability's code."""
    version: Text
    """The version to run, or the least one to follow."""
    strategy: Literal["PINNED", "FOLLOW_MAJOR"] = "PINNED"
    """FOLLOW_MAJOR runs the highest published version of the same major."""
    allowed_fields: Names | None = None
    """The inputs that this client may send. An action's grant must list them."""
    returns: Names | None = None
    """Narrows a read's result."""
    allow_service: bool = False
    """Lets SERVICE tokens use a read."""
    expires: Text | None = None
    """When the grant ends; UTC unless it has an offset."""


class ClientDoc(Document):
    kind: Literal["Client"]
    name: Text
    """The client's name in tokens, rules and the audit."""
    description: Text | None = None
    client_ids: Names = ()
    """An identity provider's IDs for it."""
    tenants: Annotated[Names, Field(min_length=1)]
    """The tenants that it serves."""
    service_user: Text | None = None
    """The User who acts for its SERVICE tokens."""
    tool_names: Literal["dotted", "underscored"] = "dotted"
    """`underscored` is for hosts that refuse dots in tool names."""
    calls_per_minute: Positive = 600
    """For each user, on each replica."""
    grants: tuple[GrantDoc, ...] = ()
    """The capabilities that it may use, one grant for each code."""


class RoleDoc(Document):
    kind: Literal["Role"]
    name: Text
    """The role's name in Users, Issuers and `caller.roles`."""
    description: Text | None = None
    permissions: Names = ()
    """What capabilities ask for with `permission`."""


class UserDoc(Document):
    kind: Literal["User"]
    name: Text
    """The user's name in built-in tokens, stamps and the audit."""
    tenant: Text
    """The tenant that the user belongs to."""
    orgs: Names = ()
    """The organisations that the user may act in."""
    roles: Names = ()
    """The user's Roles."""
    attributes: dict[Text, Any] = Field(default_factory=dict)
    """Values for the names in `callerAttributes`."""
