"""The shape of the documents that only take access away: Guardrails, Policy and RowPolicy."""

from typing import Annotated, Literal

from pydantic import Field

from capgate.compiler.documents import Document, Names, Part, Positive, RuleDoc, TypeDoc
from capgate.compiler.sources import Text
from capgate.snapshot.model import Behavior, Risk, StepType


class StepLimitDoc(Part):
    objects: Names | None = None
    """The Objects that such steps may write; `*` is a wildcard."""
    max_rows: Annotated[int, Field(ge=1, le=10_000)] = 100
    """The most rows that they may write in one action."""


class RiskLevelDoc(Part):
    behaviors: tuple[Behavior, ...] | None = None
    """The behaviors allowed at this level."""
    step_types: tuple[StepType, ...] | None = None
    """The step types allowed at this level."""
    confirmation: Literal["MCP_ELICITATION"] | None = None
    """How a person confirms. It cannot be turned off."""
    confirm_within: Text | None = None
    """How long a prompt stays open, such as `5m`."""


class GuardrailsDoc(Document):
    kind: Literal["Guardrails"]
    step_types: dict[StepType, StepLimitDoc] | None = None
    """Limits for each step type. One that is left out is forbidden."""
    risk_levels: dict[Risk, RiskLevelDoc] | None = None
    """What each risk level allows."""
    max_lookup_rows: Positive = 1000
    """A look-up that finds more rows is an error."""
    caller_attributes: dict[Text, TypeDoc] = Field(default_factory=dict)
    """What CEL may read in `caller.attributes`, with types."""


class PolicyDoc(Document):
    kind: Literal["Policy"]
    name: Text
    """What the audit calls it."""
    description: Text | None = None
    capabilities: Annotated[Names, Field(min_length=1)]
    """The codes that it applies to; `*` is a wildcard."""
    require: Annotated[tuple[RuleDoc, ...], Field(min_length=1)]
    """Rules that must all hold."""


class ThroughDoc(Part):
    object: Text
    """The parent Object."""
    match: Annotated[dict[Text, Text], Field(min_length=1)]
    """This Object's fields, each with the parent's field that it equals."""


class RowPolicyDoc(Document):
    kind: Literal["RowPolicy"]
    name: Text
    """What the audit calls it."""
    description: Text | None = None
    objects: Annotated[Names, Field(min_length=1)]
    """The Objects that it applies to; `*` is a wildcard."""
    when: Text | None = None
    """CEL: the policy applies only if this is true."""
    that: Text | None = None
    """CEL over `record` that must be true of each row."""
    through: ThroughDoc | None = None
    """Allows a row only if its parent exists and is allowed."""
    message: Text | None = None
    """What the agent is told when a write would break it."""
