"""The shape of Test documents."""

from typing import Annotated, Any, Literal

from pydantic import Field

from capgate.compiler.documents import Count, Document, Names, Part
from capgate.compiler.sources import Text

RowDoc = dict[Text, Any]
RowsDoc = dict[Text, tuple[RowDoc, ...]]


class CallerDoc(Part):
    user: Text | None = None
    """A User, or any name if the other facts are given here."""
    client: Text
    """The Client that calls."""
    tenant: Text | None = None
    """In place of the User's tenant."""
    roles: Names | None = None
    """In place of the User's roles."""
    org: Text | None = None
    """The active organisation."""
    orgs: Names | None = None
    """In place of the User's organisations."""
    attributes: dict[Text, Any] | None = None
    """Values for the names in `callerAttributes`."""
    scopes: Names | None = None
    """The token's scopes. Default: all."""
    actor_type: Literal["USER", "SERVICE"] = "USER"
    """SERVICE is the client acting for itself."""
    in_process: bool = False
    """Calls as the Python API does, and so reaches PRIVATE capabilities."""


class CaseDoc(Part):
    name: Text
    """What the case shows."""
    caller: CallerDoc | None = None
    """In place of the document's caller."""
    capability: Text | None = None
    """In place of the document's capability."""
    now: Text | None = None
    """In place of the document's time."""
    rows: RowsDoc = Field(default_factory=dict)
    """More rows for this case, by Object."""
    record_id: Any = None
    """The record that the call is about."""
    arguments: dict[Text, Any] = Field(default_factory=dict)
    """The call's arguments."""
    expect: Text
    """`SUCCESS` or an error code."""
    rule: Text | None = None
    """The rule that must have refused the call."""
    field: Text | None = None
    """The field that the error must name."""
    result: RowDoc | None = None
    """Fields that the result's record must have."""
    items: tuple[RowDoc, ...] | None = None
    """The rows that a read must give, in order."""
    then: RowsDoc = Field(default_factory=dict)
    """Rows that must exist afterwards, by Object."""
    counts: dict[Text, Count] = Field(default_factory=dict)
    """How many rows each Object must have afterwards."""


class TestDoc(Document):
    """`caller`, `capability` and `now` hold for each case that does not give its own."""

    kind: Literal["Test"]
    name: Text
    """The name of this group of cases."""
    description: Text | None = None
    caller: CallerDoc | None = None
    """Who calls."""
    capability: Text | None = None
    """The code that is called."""
    now: Text | None = None
    """The time of the calls."""
    defaults: dict[Text, RowDoc] = Field(default_factory=dict)
    """Values for the fields that a row leaves out, by Object."""
    rows: RowsDoc = Field(default_factory=dict)
    """The rows that each case starts from, by Object."""
    cases: Annotated[tuple[CaseDoc, ...], Field(min_length=1)]
    """The calls, each with what it must give."""
