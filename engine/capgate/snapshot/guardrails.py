"""The one guardrail validator. It runs at compile time, and again before a capability from a snapshot is used.

It reads a capability as plain data, in the form that manifests and snapshots share, so that it sees what no model
would keep. Whatever is merely malformed is left to those models, which refuse it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from capgate.snapshot.model import STEP_TYPES, Guardrails
from capgate.text import listed, ticked

# No manifest changes this: an action is always confirmed, and nothing runs at HIGH risk.
RISK_OF_BEHAVIOR = {"READ_ONLY": "LOW", "ACTION": "MEDIUM"}
NESTING_KEYS = ("steps", "stepList", "childSteps")


@dataclass(frozen=True, slots=True)
class Violation:
    code: str
    subject: str
    """The very key or value of the input that is at fault."""
    message: str
    help: str


def matches_pattern(pattern: str, name: str) -> bool:
    """`*` stands for any run of characters; nothing else is special."""
    if "*" not in pattern:
        return pattern == name
    first, *middle, last = pattern.split("*")
    if not name.startswith(first):
        return False
    position = len(first)
    for part in middle:
        position = name.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return name[position:].endswith(last)


def violations(capability: Mapping[str, Any], guardrails: Guardrails) -> Iterator[Violation]:
    yield from _risk_violations(capability.get("behavior"), capability.get("risk"), guardrails)
    steps = capability.get("steps")
    for step in steps if isinstance(steps, list) else ():
        if isinstance(step, Mapping):
            yield from _step_violations(step, capability, guardrails)


def _risk_violations(behavior: object, risk: object, guardrails: Guardrails) -> Iterator[Violation]:
    if not isinstance(behavior, str) or not isinstance(risk, str):
        return
    if risk == "HIGH":
        yield Violation("high-risk", risk, "`HIGH` risk is never published or run", "keep this work away from agents")
    elif behavior in RISK_OF_BEHAVIOR and risk in RISK_OF_BEHAVIOR.values():
        if risk != RISK_OF_BEHAVIOR[behavior]:
            message = f"risk {ticked(risk)} does not allow {ticked(behavior)}"
            yield Violation("wrong-risk", risk, message, f"use `risk: {RISK_OF_BEHAVIOR[behavior]}`")
        elif behavior not in guardrails.behaviors:
            message = f"the guardrails do not allow {ticked(behavior)} at risk {ticked(risk)}"
            yield Violation("guardrail", behavior, message, "see `riskLevels` in the Guardrails document")


def _step_violations(step: Mapping[str, Any], owner: Mapping[str, Any], guardrails: Guardrails) -> Iterator[Violation]:
    for key in step:
        if key in NESTING_KEYS:
            yield Violation("nested-steps", key, "steps cannot be nested", "list every step directly under `steps`")
    step_type = step.get("type")
    if not isinstance(step_type, str):
        return
    if step_type not in STEP_TYPES:
        message = f"{ticked(step_type)} is not a step type"
        yield Violation("step-type", step_type, message, f"the only step types are {listed(STEP_TYPES)}")
        return
    own_types = owner.get("allowedStepTypes")
    limit = guardrails.step_limits.get(step_type)
    # In a manifest, a step with a `target` has no object until its type is checked.
    target = step.get("object", None if "target" in step else owner.get("object"))
    if isinstance(own_types, list) and step_type not in own_types:
        message = f"{ticked(step_type)} is not in this capability's `allowedStepTypes`"
        yield Violation("guardrail", step_type, message, "add it there, or remove the step")
    elif limit is None:
        message = f"the guardrails do not allow {ticked(step_type)}"
        yield Violation("guardrail", step_type, message, "see `stepTypes` in the Guardrails document")
    elif isinstance(target, str) and not any(matches_pattern(pattern, target) for pattern in limit.objects):
        message = f"the guardrails do not allow {ticked(step_type)} on {ticked(target)}"
        yield Violation("guardrail", step_type, message, f"it is allowed on {listed(limit.objects) or 'no object'}")
