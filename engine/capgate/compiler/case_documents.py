"""The shape of Test documents."""

from typing import Annotated, Any, Literal

from pydantic import Field

from capgate.compiler.documents import Count, Document, Names, Part
from capgate.compiler.sources import Text

RowDoc = dict[Text, Any]
RowsDoc = dict[Text, tuple[RowDoc, ...]]


class CallerDoc(Part):
    user: Text | None = None
    client: Text
    tenant: Text | None = None
    roles: Names | None = None
    org: Text | None = None
    orgs: Names | None = None
    attributes: dict[Text, Any] | None = None
    scopes: Names | None = None
    actor_type: Literal["USER", "SERVICE"] = "USER"
    in_process: bool = False


class CaseDoc(Part):
    name: Text
    caller: CallerDoc | None = None
    capability: Text | None = None
    now: Text | None = None
    rows: RowsDoc = Field(default_factory=dict)
    record_id: Any = None
    arguments: dict[Text, Any] = Field(default_factory=dict)
    expect: Text
    rule: Text | None = None
    field: Text | None = None
    result: RowDoc | None = None
    items: tuple[RowDoc, ...] | None = None
    then: RowsDoc = Field(default_factory=dict)
    counts: dict[Text, Count] = Field(default_factory=dict)


class TestDoc(Document):
    """`caller`, `capability` and `now` hold for each case that does not give its own."""

    kind: Literal["Test"]
    name: Text
    description: Text | None = None
    caller: CallerDoc | None = None
    capability: Text | None = None
    now: Text | None = None
    defaults: dict[Text, RowDoc] = Field(default_factory=dict)
    rows: RowsDoc = Field(default_factory=dict)
    cases: Annotated[tuple[CaseDoc, ...], Field(min_length=1)]
