"""The Guardrails document. A project can only be stricter than the default about what is allowed."""

from collections.abc import Collection, Sequence

from capgate.compiler.diagnostics import Report
from capgate.compiler.field_types import field_type
from capgate.compiler.names import matching, plain
from capgate.compiler.policy_documents import GuardrailsDoc, RiskLevelDoc
from capgate.snapshot.guardrails import RISK_OF_BEHAVIOR
from capgate.snapshot.model import Guardrails, StepLimit
from capgate.text import ticked
from capgate.values.times import parse_duration

LONGEST_CONFIRMATION_SECONDS = 24 * 3600


def compile_guardrails(docs: Sequence[GuardrailsDoc], objects: Collection[str], report: Report) -> Guardrails:
    default = Guardrails()
    if not docs:
        return default
    doc, *others = docs
    for other in others:
        report.duplicate("the document", "Guardrails", other.at("kind"), doc.at("kind"))

    limits = dict(default.step_limits) if doc.step_types is None else {}
    errors = report.error_count
    for step_type, limit in (doc.step_types or {}).items():
        matching([pattern for pattern in limit.objects or () if pattern != "*"], objects, report, "object")
        patterns = ("*",) if limit.objects is None else plain(limit.objects)
        limits[step_type] = StepLimit(objects=patterns, max_rows=limit.max_rows)
    if not doc.is_whole or report.error_count > errors:
        limits = dict(default.step_limits)  # Or each step would be refused for a misspelling here.

    behaviors, seconds = set(default.behaviors), default.confirm_within_seconds
    for risk, level in (doc.risk_levels or {}).items():
        _check_not_looser(risk, level, report)
        if level.behaviors is not None and not level.lost("behaviors"):
            behaviors -= {each for each in behaviors if RISK_OF_BEHAVIOR[each] == risk and each not in level.behaviors}
        if risk == "MEDIUM":
            if level.step_types is not None and not level.lost("stepTypes"):
                limits = {step_type: limit for step_type, limit in limits.items() if step_type in level.step_types}
            seconds = _confirmation_seconds(level, report) or seconds
    report.mute("attribute", doc.lost("callerAttributes"), "callerAttributes")
    return Guardrails(
        step_limits=limits,
        behaviors=tuple(sorted(behaviors)),
        confirm_within_seconds=seconds,
        max_lookup_rows=doc.max_lookup_rows,
        caller_attributes={str(name): field_type(kind, report) for name, kind in doc.caller_attributes.items()},
    )


def _check_not_looser(risk: str, level: RiskLevelDoc, report: Report) -> None:
    help_line = "guardrails can only be stricter than the default"
    for behavior in level.behaviors or ():
        if RISK_OF_BEHAVIOR[behavior] != risk:
            report.error(
                "guardrail", level.at("behaviors"), f"{ticked(risk)} cannot allow {ticked(behavior)}", help_line
            )
    if risk != "MEDIUM":
        given = {
            "stepTypes": level.step_types,
            "confirmation": level.confirmation,
            "confirmWithin": level.confirm_within,
        }
        for key in filter(given.get, given):
            report.error(
                "guardrail", level.key_at(key), f"{ticked(risk)} runs no action, so it has no {ticked(key)}", help_line
            )


def _confirmation_seconds(level: RiskLevelDoc, report: Report) -> int | None:
    if level.confirm_within is None:
        return None
    try:
        seconds = int(parse_duration(level.confirm_within).total_seconds())
    except ValueError:
        seconds = 0
    if not 0 < seconds <= LONGEST_CONFIRMATION_SECONDS:
        message = "`confirmWithin` must be a duration from `1s` to `24h`"
        report.error("bad-value", level.confirm_within, message, "write it like `90s` or `5m`")
    return seconds
