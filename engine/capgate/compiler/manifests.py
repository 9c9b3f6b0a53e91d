"""Reading a project's documents, by kind."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar, cast

from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import CapabilityDoc, Document
from capgate.compiler.files import read_nodes
from capgate.compiler.names import CODE, VERSION, has_form
from capgate.compiler.shapes import document_kind, validate
from capgate.compiler.sources import Text, YamlMap
from capgate.snapshot.guardrails import violations
from capgate.snapshot.model import Guardrails
from capgate.text import ticked

D = TypeVar("D", bound=Document)


@dataclass
class Manifests:
    report: Report
    nodes: dict[type[Document], list[YamlMap]] = field(default_factory=dict)

    def of(self, kind: type[D]) -> list[D]:
        return [doc for node in self.nodes.get(kind, ()) if (doc := validate(kind, node, self.report))]

    def capabilities(self, guardrails: Guardrails) -> dict[str, CapabilityDoc]:
        """By `code@version`. The guardrails see each one before its shape is checked, and have the first word."""
        docs = []
        for node in self.nodes.get(CapabilityDoc, ()):
            found = list(violations(node, guardrails))
            for violation in found:
                self.report.error(violation.code, cast(Text, violation.subject), violation.message, violation.help)
            if doc := validate(CapabilityDoc, node, self.report, {id(violation.subject) for violation in found}):
                docs.append(doc)
                node.damaged |= bool(found)
        return _by_reference(docs, self.report)


def read_manifests(root: Path, report: Report) -> Manifests:
    manifests = Manifests(report)
    for node in read_nodes(root, report):
        if (kind := document_kind(node, report)) and isinstance(node, YamlMap):
            manifests.nodes.setdefault(kind, []).append(node)
    return manifests


def _by_reference(docs: Iterable[CapabilityDoc], report: Report) -> dict[str, CapabilityDoc]:
    found: dict[str, CapabilityDoc] = {}
    actions: dict[str, Text] = {}
    for doc in docs:
        if not (has_form(CODE, doc.code, report) & has_form(VERSION, doc.version, report)):
            report.mute("capability", [doc.code, doc.code.lower()])
            continue
        reference = f"{doc.code}@{doc.version}"
        if found.setdefault(reference, doc) is not doc:
            report.duplicate("the capability", reference, doc.code, found[reference].code)
        # Idempotency keys are unique within an object and an action, so two codes must not share those.
        action = f"{doc.object}/{doc.code.rpartition('.')[2]}"
        if (owner := actions.setdefault(action, doc.code)) != doc.code:
            message = f"the action {ticked(action, 200)} already belongs to {ticked(owner, 128)}"
            report.error("duplicate", doc.code, message, f"change the code's last part; the other is at {owner.span}")
    return dict(sorted(found.items()))
