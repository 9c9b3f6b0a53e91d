"""What a snapshot holds. The compiler has checked every name and expression in it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from capgate.expr import Expression
from capgate.values.fields import FieldType, Stored

Behavior = Literal["ACTION", "READ_ONLY"]
Risk = Literal["LOW", "MEDIUM", "HIGH"]
StepType = Literal["UPDATE_FIELD", "CREATE_RECORD"]
Match = Literal["equals", "contains", "range"]
Stamp = Literal["createdBy", "updatedBy", "createdOrg", "createdAt", "updatedAt"]


@dataclass(frozen=True, kw_only=True)
class Field(Stored):
    column: str
    kind: FieldType
    read_only: bool = False
    sensitive: bool = False


@dataclass(frozen=True, kw_only=True, slots=True)
class Rule(Stored):
    """`that` must hold whenever `when` does."""

    name: str
    when: Expression | None = None
    that: Expression
    message: str

    @property
    def variables(self) -> frozenset[str]:
        return self.that.variables | self.when.variables if self.when else self.that.variables


@dataclass(frozen=True, kw_only=True)
class Through(Stored):
    object: str
    match: dict[str, str]
    """The child's fields, each with the parent's field that it must equal."""


@dataclass(frozen=True, kw_only=True)
class RowPolicy(Stored):
    name: str
    when: Expression | None = None
    that: Expression | None = None
    through: Through | None = None
    message: str | None = None
    fields: tuple[str, ...] = ()
    """The fields of the row that the policy depends on."""


@dataclass(frozen=True, kw_only=True)
class ObjectModel(Stored):
    name: str
    table: str
    schema: str | None = None
    key: tuple[str, ...]
    tenant_column: str | None = None
    fixed_tenant: str | None = None
    org_column: str | None = None
    stamps: dict[Stamp, str] = field(default_factory=dict)
    history: tuple[str, ...] = ()
    fields: dict[str, Field]
    row_policies: tuple[RowPolicy, ...] = ()

    @cached_property
    def key_kinds(self) -> tuple[FieldType, ...]:
        return tuple(self.fields[name].kind for name in self.key)

    @cached_property
    def managed_columns(self) -> dict[str, str]:
        """The columns that only the server writes, each with its purpose."""
        owners = {self.tenant_column: "tenant", self.org_column: "org"}
        return {column: purpose for column, purpose in owners.items() if column} | {
            column: stamp for stamp, column in self.stamps.items()
        }

    def protection_of(self, column: str, *, creating: bool) -> str | None:
        """The purpose that keeps steps from writing a column. Case is ignored, as SQLite and MySQL do."""
        keys = {} if creating else {self.fields[name].column: "key" for name in self.key}
        protected = [*self.managed_columns.items(), *keys.items()]
        return next((purpose for each, purpose in protected if each.lower() == column.lower()), None)

    @cached_property
    def policy_fields(self) -> frozenset[str]:
        return frozenset(self.key).union(*(policy.fields for policy in self.row_policies))


@dataclass(frozen=True, kw_only=True)
class Let(Stored):
    """A named value, or the `one` row or `all` the rows of an object that match `where`."""

    name: str
    value: Expression | None = None
    one: str | None = None
    all: str | None = None
    where: dict[str, Expression] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Step(Stored):
    type: StepType
    object: str
    name: str | None = None
    for_each: Expression | None = None
    when: Expression | None = None
    target: Expression | None = None
    copy: tuple[str, ...] = ()
    set: dict[str, Any] = field(default_factory=dict)
    """In wire form."""
    compute: dict[str, Expression] = field(default_factory=dict)
    add: dict[str, Expression] = field(default_factory=dict)
    link: dict[str, str] = field(default_factory=dict)
    show: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()

    @property
    def written(self) -> tuple[str, ...]:
        return (*self.copy, *self.set, *self.compute, *self.add, *self.link)


@dataclass(frozen=True, kw_only=True)
class Capability(Stored):
    code: str
    version: str
    title: str
    description: str
    keywords: tuple[str, ...] = ()
    object: str
    behavior: Behavior
    risk: Risk
    permission: str
    private: bool = False
    allowed_step_types: tuple[StepType, ...] | None = None
    allowed_fields: tuple[str, ...] = ()
    required_fields: tuple[str, ...] = ()
    inputs: dict[str, FieldType] = field(default_factory=dict)
    uses_record: bool = False
    let: tuple[Let, ...] = ()
    require: tuple[Rule, ...] = ()
    summary: Expression | None = None
    steps: tuple[Step, ...] = ()
    main_step: int | None = None
    """The step that creates the row which `returns` describes, when there is no record."""
    match: dict[str, Match] = field(default_factory=dict)
    order_by: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()
    policies: tuple[Rule, ...] = ()
    """The rules of every Policy that applies, checked against this capability's types."""
    uses: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The fields that the capability itself reads or writes, by object."""
    policy_fields: tuple[str, ...] = ()
    """The fields of `record` that only `policies` read."""

    def expressions(self) -> Iterator[Expression]:
        """Those of the capability itself, without its policies."""
        for let in self.let:
            yield from filter(None, (let.value, *let.where.values()))
        for rule in self.require:
            yield from filter(None, (rule.when, rule.that))
        for step in self.steps:
            yield from filter(None, (step.for_each, step.when, step.target, *step.compute.values(), *step.add.values()))
        if self.summary:
            yield self.summary


@dataclass(frozen=True, kw_only=True)
class Grant(Stored):
    """A grant as resolved to one published version, with its fields cut to that version's."""

    version: str
    fields: tuple[str, ...] = ()
    returns: tuple[str, ...] = ()
    allow_service: bool = False
    expires: datetime | None = None


@lru_cache(maxsize=1024)
def _shared(grant: Grant) -> Grant:
    """Most of a large catalogue's grants are equal, so one of each is kept."""
    return grant


@dataclass(frozen=True, kw_only=True)
class Client(Stored):
    name: str
    client_ids: tuple[str, ...] = ()
    tenants: tuple[str, ...]
    service_user: str | None = None
    underscored_tool_names: bool = False
    calls_per_minute: int
    grants: dict[str, Annotated[Grant, AfterValidator(_shared)]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class User(Stored):
    tenant: str
    orgs: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()
    attributes: dict[str, Any] = field(default_factory=dict, hash=False)
    """In wire form."""


ClaimPath = tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Claims(Stored):
    """Where each fact is in a token. Without a path, user, client and scopes are in their usual claims."""

    user: ClaimPath | None = None
    client: ClaimPath | None = None
    scopes: ClaimPath | None = None
    service_scopes: ClaimPath | None = None
    tenant: ClaimPath | None = None
    roles: ClaimPath | None = None
    org: ClaimPath | None = None
    attributes: dict[str, ClaimPath] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Issuer(Stored):
    url: str
    audiences: tuple[str, ...]
    claims: Claims = field(hash=False)
    fixed_tenant: str | None = None
    user_when: Expression = field(hash=False)
    role_map: dict[str, tuple[str, ...]] | None = field(default=None, hash=False)
    user_prefix: str | None = None
    scope_prefix: str = ""

    @cached_property
    def base_url(self) -> str:
        """The same whether or not the manifest has the provider's final slash."""
        return self.url.removesuffix("/")


@dataclass(frozen=True, kw_only=True)
class StepLimit(Stored):
    objects: tuple[str, ...] = ("*",)
    max_rows: int = 100


STEP_TYPES: tuple[StepType, ...] = ("UPDATE_FIELD", "CREATE_RECORD")


@dataclass(frozen=True, kw_only=True)
class Guardrails(Stored):
    step_limits: dict[StepType, StepLimit] = field(default_factory=lambda: dict.fromkeys(STEP_TYPES, StepLimit()))
    behaviors: tuple[Behavior, ...] = ("ACTION", "READ_ONLY")
    confirm_within_seconds: int = 300
    max_lookup_rows: int = 1000
    caller_attributes: dict[str, FieldType] = field(default_factory=dict)
