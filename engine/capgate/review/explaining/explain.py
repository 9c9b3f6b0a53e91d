"""`capgate explain`: the engine's own decision and plan for one call, on a database that is only read."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from capgate.compiler.project import Project
from capgate.errors import CallError
from capgate.expr import EvaluationError
from capgate.plan.actions import plan_action
from capgate.plan.changes import Change, Plan
from capgate.plan.context import Context
from capgate.plan.queries import Row, record_id_of
from capgate.plan.reads import read_page
from capgate.plan.visibility import read_record
from capgate.policy.arguments import check_arguments, check_record_id
from capgate.policy.decision import Decision, authority, check_policies, check_requirements
from capgate.policy.identity import Identity, Revocations, resolve_caller
from capgate.review.explaining.authority import Subject, authority_checks
from capgate.review.explaining.checks import Check, Verdict, observed
from capgate.review.explaining.parts import is_sensitive
from capgate.review.explaining.refusals import is_of_authority, refusing_check
from capgate.review.explaining.rows import RowsNeeded, RowSource
from capgate.review.tracing import Observation, Site, Tracer
from capgate.runtime.contracts import DEFAULT_READ_LIMIT
from capgate.snapshot.model import RowPolicy, Rule
from capgate.snapshot.snapshot import Snapshot
from capgate.text import counted, listed, printable, ticked
from capgate.values.canonical import JsonObject

_MOST_CHANGES = 5


@dataclass(frozen=True, kw_only=True)
class Question:
    identity: Identity
    code: str
    now: datetime
    record_id: str | None = None
    arguments: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Explanation:
    checks: tuple[Check, ...]
    error: CallError | None
    """What the caller would be told."""

    @property
    def unchecked(self) -> int:
        return sum(check.verdict == "unchecked" for check in self.checks)

    def to_json(self) -> JsonObject:
        error = self.error
        return {
            "allowed": error is None,
            "complete": not self.unchecked,
            "errorCode": error and error.code.value,
            "rule": error and error.rule,
            "message": error and error.message,
            "checks": [check.to_json() for check in self.checks],
        }


async def explain(project: Project, snapshot: Snapshot, question: Question, source: RowSource) -> Explanation:
    """`snapshot` must be compiled from `project` for this call alone."""
    subject = Subject(project, question.identity, question.code, source.revoked)
    tracer = Tracer(project, snapshot)
    tracer.watch(question.identity.client, question.code)
    story = _Story(subject, question, source, tracer)
    error = None
    try:
        await story.follow(snapshot)
    except CallError as refusal:
        error = refusal
        story.end_with(refusal)
    opening = authority_checks(subject, error.rule if error and is_of_authority(error) else None)
    if not source.has_database:
        unchecked = Check("revocation", "unchecked", "needs --database")
        opening = [unchecked if check.name == unchecked.name else check for check in opening]
    return Explanation((*opening, *story.checks), error)


class _Story:
    """Makes the engine's calls in the order of an invoke or a read, and notes what each one looked at."""

    def __init__(self, subject: Subject, question: Question, source: RowSource, tracer: Tracer) -> None:
        self.checks: list[Check] = []
        self._subject = subject
        self._question = question
        self._source = source
        self._tracer = tracer

    async def follow(self, snapshot: Snapshot) -> None:
        question = self._question
        caller = resolve_caller(snapshot, question.identity, Revocations(self._source.revoked))
        access = authority(snapshot, caller, self._subject.operation, question.code, question.now)
        if isinstance(access, Decision):
            raise access.error()
        self._note_rules(self._tracer.take())

        capability = access.capability
        key = None if question.record_id is None else check_record_id(capability, access.model, question.record_id)
        missing = set()
        if question.arguments is None and access.inputs and (capability.required_fields or capability.steps):
            missing.add("--arguments")
            self.checks.append(Check("arguments", "unchecked", "needs --arguments"))
            arguments = {}
        else:
            arguments = check_arguments(access, question.arguments or {})
            detail = f"{listed(arguments)}: granted and valid" if arguments else "none are sent"
            self.checks.append(Check("arguments", "passed", detail))
        if key is None and capability.uses_record:
            missing.add("--record")
        lacking = missing if self._source.has_database else missing | {"--database"}

        context = Context(snapshot, caller, access, key, arguments, question.now)
        record = await self._rows(context, sorted(lacking - {"--arguments"}))
        if not missing:
            with suppress(RowsNeeded):
                await self._whole(context)
                return
            self._tracer.take()
        self._in_part(context, record, lacking)

    async def _rows(self, context: Context, lacking: Sequence[str]) -> Row | None:
        """The record and the row policies on it; for a read of many rows, what the policies keep."""
        capability, model = context.access.capability, context.access.model
        if context.key is None and capability.behavior == "READ_ONLY":
            self.checks += (self._as_filter(context, policy) for policy in model.row_policies)
            return None
        if context.key is None and not capability.uses_record:
            return None
        if lacking:
            self.checks.append(Check("record", "unchecked", _needs(lacking)))
            self.checks += (self._of_policy(policy, "unchecked", _needs(lacking)) for policy in model.row_policies)
            return None
        record = await self._source.run(context.caller.tenant, lambda: read_record(context))
        where = "tenant and organisation" if model.org_column else "tenant"
        self.checks.append(Check("record", "passed", f"the {ticked(model.name)} is in the caller's {where}"))
        self._note_rules(self._tracer.take())
        for policy in model.row_policies:
            if policy.through and not (policy.when or policy.that):
                self.checks.append(self._of_policy(policy, "passed", f"its {ticked(policy.through.object)} is visible"))
        return record

    def _as_filter(self, context: Context, policy: RowPolicy) -> Check:
        when = policy.when and f"`{policy.when.text}`"
        if policy.when and "record" not in policy.when.variables:
            with suppress(EvaluationError):
                if policy.when.evaluate(context.variables()) is False:
                    return self._of_policy(policy, "skipped", f"does not apply: {when} is false")
        tests = [
            f"`{policy.that.text}`" if policy.that else None,
            f"its `{policy.through.object}` is visible" if policy.through else None,
        ]
        detail = f"keeps a row only if {' and '.join(filter(None, tests))}"
        return self._of_policy(policy, "passed", f"where {when}, {detail}" if when else detail)

    def _of_policy(self, policy: RowPolicy, verdict: Verdict, detail: str) -> Check:
        place = self._subject.project.row_policy_docs[policy.name].name.span
        return Check(f"row policy {policy.name}", verdict, printable(detail), place)

    async def _whole(self, context: Context) -> None:
        tenant = context.caller.tenant
        if context.access.capability.behavior == "ACTION":
            plan = await self._source.run(tenant, lambda: plan_action(context, context.now))
            self._source.check_storable(context, plan)
            self._note_rules(self._tracer.take())
            detail = f"once a person confirms: {self._planned(context, plan)}"
            self.checks.append(Check("plan", "passed", detail, self._subject.capability.key_at("steps").span))
            return
        page = await self._source.run(tenant, lambda: read_page(context, DEFAULT_READ_LIMIT, None))
        seen = self._tracer.take()
        if context.key is None:
            seen = [each for each in seen if each.site.kind != "row policy"]
            self._note_filtering_rules(context)
        self._note_rules(seen)
        more = "" if page.resume_after is None else " on its first page"
        self.checks.append(Check("read", "passed", f"returns {counted(len(page.rows), 'row')}{more}"))

    def _note_filtering_rules(self, context: Context) -> None:
        """In a read of many rows, a policy on `record` leaves rows out instead of denying the call."""
        for rule in context.access.request_rules:
            if "record" in rule.variables:
                detail = f"keeps a row only if `{rule.that.text}`"
                detail = f"where `{rule.when.text}`, {detail}" if rule.when else detail
                place = self._site(context, rule).source.span
                self.checks.append(Check(f"policy {rule.name}", "passed", printable(detail), place))

    def _site(self, context: Context, rule: Rule) -> Site:
        sites = self._tracer.sites.of_capability(context.access.capability)
        return next(site for site in sites if site.expression is rule.that)

    def _planned(self, context: Context, plan: Plan) -> str:
        sites = self._tracer.sites.of_capability(context.access.capability)
        choosers = [site for site in sites if site.kind == "step" and site.key in ("forEach", "when", "target")]
        if any(is_sensitive(self._subject.project, site) for site in choosers):
            return "write rows that are not listed here, because a sensitive value chooses them"
        changes = list(map(_change, plan.changes))
        more = f"; and {len(changes) - _MOST_CHANGES:,} more" if len(changes) > _MOST_CHANGES else ""
        return ("; ".join(changes[:_MOST_CHANGES]) or "change nothing") + more

    def _in_part(self, context: Context, record: Row | None, lacking: set[str]) -> None:
        """Run each rule that has all it reads. One that fails here fails the real call too, if nothing does sooner."""
        capability = context.access.capability
        variables = context.variables()
        if "--arguments" in lacking:
            del variables["args"]
        if record is not None:
            variables["record"] = record
        needs = {"args": {"--arguments"}, "record": lacking - {"--arguments"} or lacking}
        for rules, run in ((context.access.request_rules, check_policies), (capability.require, check_requirements)):
            for rule in rules:
                if unknown := rule.variables - variables.keys():
                    site = self._site(context, rule)
                    options = sorted({option for name in unknown for option in needs.get(name, lacking)})
                    self.checks.append(
                        Check(f"{site.kind} {rule.name}", "unchecked", _needs(options), site.source.span)
                    )
                elif verdict := run([rule], variables):
                    self._note_rules(self._tracer.take())
                else:
                    raise verdict.error()
        self.checks.append(Check("plan" if capability.steps else "read", "unchecked", _needs(sorted(lacking))))

    def end_with(self, error: CallError) -> None:
        if is_of_authority(error):
            return
        seen = self._tracer.take()
        denying = {error.rule, *(each.site.rule for each in seen if each.denies)}
        self._note_rules([each for each in seen if each.site.rule not in denying])
        self.checks.append(refusing_check(self._subject, error, seen))

    def _note_rules(self, seen: Sequence[Observation]) -> None:
        """One check for each rule that has none yet, by its last evaluation."""
        project = self._subject.project
        told = {check.name for check in self.checks}
        rules: dict[tuple[str, str], dict[str, Observation]] = {}
        for each in seen:
            if each.site.is_condition and each.site.kind != "step":
                rules.setdefault((each.site.kind, each.site.rule), {})[each.site.key] = each
        for parts in rules.values():
            guard = parts.get("when")
            check = observed(project, [parts.get("that") or parts["when"]], with_values=False)
            if guard and is_sensitive(project, guard.site):
                detail = "does not deny; whether it applies depends on a sensitive value"
                check = replace(check, verdict="passed", detail=detail, place=guard.site.source.span)
            if check.name not in told:
                self.checks.append(check)


def _needs(options: Sequence[str]) -> str:
    return f"needs {', '.join(options)}"


def _change(change: Change) -> str:
    if change.target is None:
        return f"create a {ticked(change.model.name)}"
    record_id = printable(record_id_of(change.model, change.target))
    return f"update {listed(change.values)} of {ticked(change.model.name)} {record_id}"
