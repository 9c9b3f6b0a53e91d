"""The shape of Test documents."""

from typing import Any, Literal

from capgate.compiler.documents import Document, Names, Part
from capgate.compiler.sources import Text


class CallerDoc(Part):
    user: Text | None = None
    client: Text
    tenant: Text | None = None
    roles: Names | None = None
    org: Text | None = None
    attributes: dict[Text, Any] | None = None
    actor_type: Literal["USER", "SERVICE"] = "USER"


class CaseDoc(Part):
    name: Text
    caller: CallerDoc
    capability: Text
    record_id: Text | None = None
    arguments: dict[Text, Any] = {}
    expect: Text
    rule: Text | None = None
    then: dict[Text, tuple[dict[Text, Any], ...]] = {}


class TestDoc(Document):
    kind: Literal["Test"]
    name: Text
    rows: dict[Text, tuple[dict[Text, Any], ...]] = {}
    cases: tuple[CaseDoc, ...]
