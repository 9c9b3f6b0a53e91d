"""Conditions through which an agent can guess a sensitive value."""

from capgate.compiler.project import Project
from capgate.compiler.sources import Node
from capgate.review.access.guessing import Question, questions
from capgate.text import ticked

_HELP = "each answer tells an agent whether a guess was right; if that is not meant, compare it with no argument"


def check_guessing(project: Project) -> None:
    for reference in project.definitions:  # Those without errors.
        capability = project.capabilities[reference]
        for question in questions(capability, project.objects):
            if question.guessed:
                message = f"this {question.kind} uses both the sensitive {ticked(question.guessed)} and `args`"
                project.report.warning("guessable-value", _place(project, reference, question), message, _HELP)


def _place(project: Project, reference: str, question: Question) -> Node:
    doc = project.capability_docs[reference]
    if question.kind == "look-up":
        return next(name for name in doc.let if name == question.name)
    if question.kind == "step":
        step = doc.steps[int(question.name) - 1]
        return step.at("forEach" if step.when is None else "when")
    owners = {name: each.require for name, each in project.policy_docs.items()}
    return next(
        rule.that
        for prefix, rules in (owners if question.kind == "policy" else {"require": doc.require}).items()
        for number, rule in enumerate(rules, 1)
        if f"{prefix}/{rule.name or number}" == question.name
    )
