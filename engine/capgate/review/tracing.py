"""Watching the engine evaluate a snapshot's expressions. Only a snapshot compiled for one run is ever changed."""

from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from capgate.compiler.documents import RuleDoc
from capgate.compiler.project import Project
from capgate.compiler.sources import Text
from capgate.expr import EvaluationError, Expression
from capgate.snapshot.model import Capability, ObjectModel
from capgate.snapshot.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Site:
    """An expression, and where it is written."""

    kind: Literal["policy", "row policy", "requirement", "step", "summary"]
    rule: str
    """As an error and the audit name it."""
    key: str
    """`when` or `that` for a condition; else the step's key or field that holds the expression."""
    source: Text
    expression: Expression
    owner: str
    """The object of a row policy; else the capability's `code@version`."""
    is_condition: bool = True
    step: int | None = None


@dataclass(frozen=True)
class Observation:
    site: Site
    variables: Mapping[str, Any]
    value: object
    error: EvaluationError | None

    @property
    def denies(self) -> bool:
        return self.error is not None or (self.site.is_condition and self.site.key == "that" and self.value is False)


class Sites:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._policy_rules = {
            f"{name}/{rule.name or number}": rule
            for name, doc in project.policy_docs.items()
            for number, rule in enumerate(doc.require, 1)
        }

    def every(self) -> Iterator[Site]:
        for model in self._project.objects.values():
            yield from self.of_object(model)
        for capability in self._project.capabilities.values():
            yield from self.of_capability(capability)

    def of_object(self, model: ObjectModel) -> Iterator[Site]:
        for policy in model.row_policies:
            doc = self._project.row_policy_docs[policy.name]
            for key, source, expression in (("when", doc.when, policy.when), ("that", doc.that, policy.that)):
                if source and expression:
                    yield Site("row policy", policy.name, key, source, expression, model.name)

    def of_capability(self, capability: Capability) -> Iterator[Site]:
        owner = f"{capability.code}@{capability.version}"
        doc = self._project.capability_docs[owner]
        policies: list[RuleDoc] = [self._policy_rules[rule.name] for rule in capability.policies]
        for number, (rule, written) in enumerate(
            zip((*capability.policies, *capability.require), (*policies, *doc.require), strict=True)
        ):
            for key, source, expression in (("when", written.when, rule.when), ("that", written.that, rule.that)):
                if source and expression:
                    yield Site(
                        "policy" if number < len(policies) else "requirement", rule.name, key, source, expression, owner
                    )
        for index, (step, step_doc) in enumerate(zip(capability.steps, doc.steps, strict=True)):
            sources = {**step_doc.compute, **step_doc.add}
            values = [(str(name), text, (step.compute | step.add)[name]) for name, text in sources.items()]
            for key, source, expression in (
                ("forEach", step_doc.for_each, step.for_each),
                ("when", step_doc.when, step.when),
                ("target", step_doc.target, step.target),
                *values,
            ):
                if source and expression:
                    yield Site(
                        "step", f"steps/{index + 1}", key, source, expression, owner, expression is step.when, index
                    )
        if doc.summary and capability.summary:
            yield Site("summary", "summary", "summary", doc.summary, capability.summary, owner, is_condition=False)


class Tracer:
    """With `every_row`, SQL leaves no row out on a policy's behalf, so the policy is seen to hide each one."""

    def __init__(self, project: Project, snapshot: Snapshot, *, every_row: bool = False) -> None:
        self.sites = Sites(project)
        self._snapshot = snapshot
        self._every_row = every_row
        self._seen: list[Observation] = []
        self._watched: set[tuple[str, str]] = set()
        for model in snapshot.content.objects.values():
            for site in self.sites.of_object(model):
                self._wrap(site)

    def watch(self, client: str, code: str) -> None:
        """Call it before the client calls the capability. A large catalogue is built only as far as it is used."""
        holder = self._snapshot.content.clients.get(client)
        grant = holder.grants.get(code) if holder else None
        if grant and (code, grant.version) not in self._watched:
            self._watched.add((code, grant.version))
            for site in self.sites.of_capability(self._snapshot.capability(code, grant.version)):
                self._wrap(site)

    def take(self) -> list[Observation]:
        """What was evaluated since the last time, in order."""
        seen, self._seen = self._seen, []
        return seen

    def _wrap(self, site: Site) -> None:
        evaluate = site.expression.evaluate

        def traced(variables: Mapping[str, Any]) -> Any:
            # Copied, because the engine uses one mapping for row after row.
            try:
                value = evaluate(variables)
            except EvaluationError as error:
                self._seen.append(Observation(site, copy(variables), None, error))
                raise
            self._seen.append(Observation(site, copy(variables), value, None))
            return value

        overwrite = partial(object.__setattr__, site.expression)
        overwrite("evaluate", traced)
        overwrite("variables", site.expression.variables)  # Now, while the tree is the real one.
        if self._every_row and site.kind in ("policy", "row policy"):
            # What narrows a query reads the tree, and can make nothing of this one.
            overwrite("tree", ["var", "record"])
