"""Compiled steps, each beside the document that it came from."""

from collections.abc import Iterator
from dataclasses import dataclass

from capgate.compiler.documents import StepDoc
from capgate.compiler.project import Project
from capgate.compiler.sources import Node
from capgate.snapshot.model import Capability, ObjectModel, Step


@dataclass(frozen=True)
class PlacedStep:
    capability: Capability
    step: Step
    model: ObjectModel
    doc: StepDoc

    def place_of(self, field: str) -> Node:
        """Where the step says that it writes the field."""
        doc = self.doc
        names = [*(() if doc.copy_ == "all" else doc.copy_), *doc.set, *doc.compute, *doc.add, *doc.link]
        return next((name for name in names if name == field), doc.at("copy"))


def placed_steps(project: Project) -> Iterator[PlacedStep]:
    for reference in project.definitions:  # Those without errors, which have lost no step.
        capability = project.capabilities[reference]
        for step, doc in zip(capability.steps, project.capability_docs[reference].steps, strict=True):
            yield PlacedStep(capability, step, project.objects[step.object], doc)
