"""From the engine's refusal to the check that made it, with its manifest line and its values."""

from collections.abc import Sequence
from dataclasses import replace

from capgate.compiler.sources import Span
from capgate.errors import CallError, ErrorCode
from capgate.review.explaining.authority import Subject, authority_checks
from capgate.review.explaining.checks import Check, observed
from capgate.review.tracing import Observation
from capgate.text import printable, ticked

_OF_AUTHORITY = frozenset(
    {
        ErrorCode.UNAUTHENTICATED,
        ErrorCode.INSUFFICIENT_SCOPE,
        ErrorCode.FORBIDDEN,
        ErrorCode.TENANT_SCOPE_VIOLATION,
        ErrorCode.ORG_SCOPE_VIOLATION,
        ErrorCode.USER_DELEGATION_REQUIRED,
    }
)


def is_of_authority(error: CallError) -> bool:
    return error.code in _OF_AUTHORITY


def refusing_check(subject: Subject, error: CallError, seen: Sequence[Observation]) -> Check:
    project, rule = subject.project, error.rule or ""
    if is_of_authority(error) and (check := authority_checks(subject, rule)[-1]).verdict == "failed":
        return check
    denials = [index for index, each in enumerate(seen) if each.denies]
    if own := [index for index in denials if seen[index].site.rule == rule]:
        check = observed(project, seen[: own[-1] + 1], with_values=True)
        if seen[own[-1]].site.kind == "row policy" and error.code is ErrorCode.POLICY_DENIED:
            return replace(check, detail=f"on the row as the action would leave it, {check.detail}")
        return check
    policy = project.row_policy_docs.get(rule)
    if policy and policy.through:
        detail = f"its {ticked(policy.through.object)} is missing or hidden"
        check = Check(f"row policy {rule}", "failed", detail, policy.key_at("through").span)
        if not denials:
            return check
        parent = observed(project, seen[: denials[-1] + 1], with_values=True)
        detail = f"its {ticked(policy.through.object)} is hidden by the {parent.name} ({parent.place}): {parent.detail}"
        return replace(check, detail=detail, parts=parent.parts)
    if error.code is ErrorCode.INVALID_ARGUMENT:
        return _bad_argument(subject, error)
    if error.code is ErrorCode.RECORD_NOT_FOUND:
        return _missing_row(subject, rule, seen)
    return Check(rule or "engine", "failed", printable(error.message), _limit_line(subject, error))


def _bad_argument(subject: Subject, error: CallError) -> Check:
    doc, grant, name = subject.capability, subject.grant, error.field or ""
    if grant and grant.allowed_fields is not None and name in doc.allowed_fields and name not in grant.allowed_fields:
        detail = f"the capability takes {ticked(name)}, but the grant leaves it out"
        return Check("arguments", "failed", detail, grant.key_at("allowedFields").span)
    if name == "recordId":
        place = subject.project.object_docs[doc.object].key_at("key").span
    else:
        declared = (*doc.parameters, *subject.project.object_docs[doc.object].fields)
        head = name if name in declared else name.partition(".")[0].partition("[")[0]
        places = [key.span for key in declared if key == head and head in doc.allowed_fields]
        place = places[0] if places else doc.key_at("allowedFields").span
    return Check("arguments", "failed", printable(error.message), place)


def _missing_row(subject: Subject, rule: str, seen: Sequence[Observation]) -> Check:
    doc = subject.project.object_docs[subject.capability.object]
    if rule == "target" and seen:
        check = observed(subject.project, seen, with_values=True)
        return replace(check, verdict="failed", detail="the step's `target` is null, so there is no row to update")
    if rule == "org":
        # Before any step has run, the row can only be the record.
        is_record = doc.org and not any(each.site.kind in ("requirement", "step") for each in seen)
        detail = f"{'the row' if is_record else 'a row to update'} belongs to another organisation than the active one"
        return Check(
            "record", "failed", detail, (doc.key_at("org") if is_record else subject.capability.key_at("steps")).span
        )
    detail = f"the caller's tenant has no {ticked(doc.name)} with that key"
    return Check("record", "failed", detail, doc.key_at("tenant").span)


def _limit_line(subject: Subject, error: CallError) -> Span | None:
    """The field whose bounds a written value breaks, or else the steps."""
    if error.rule == "bounds":
        for name in subject.project.capabilities[subject.reference].uses:
            for field in subject.project.object_docs[name].fields:
                if field == error.field and ticked(name) in error.message:
                    return field.span
    return subject.capability.key_at("steps").span if error.rule == "guardrails" or "/" in (error.rule or "") else None
