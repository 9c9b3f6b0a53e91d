"""Row policies and the organisation boundary. A policy that cannot be evaluated hides the row."""

from collections.abc import Sequence

from capgate.errors import CallError, ErrorCode
from capgate.expr import EvaluationError
from capgate.plan.conditions import NEVER, all_of
from capgate.plan.context import Context, Variables
from capgate.plan.narrowing import narrow_to_policies
from capgate.plan.queries import LARGEST_BATCH, Query, Reading, Row, matching, select_matching
from capgate.policy.decision import truth
from capgate.snapshot.model import ObjectModel, RowPolicy, Through
from capgate.text import ticked
from capgate.values.record_ids import Key


def not_found(model: ObjectModel, rule: str) -> CallError:
    """One answer for a row that is missing, someone else's, or hidden. Only the audit learns which."""
    return CallError(ErrorCode.RECORD_NOT_FOUND, f"There is no such {ticked(model.name)} for you.", rule=rule)


def read_record(context: Context) -> Reading[Row]:
    """The row that `recordId` names."""
    model = context.access.model
    rows = yield from select_matching(model, context.fields_of(model), model.key, {context.key or ()}, limit=2)
    if not rows:
        raise not_found(model, "record")
    yield from require_visible(context, model, rows)
    if len(rows) > 1:
        message = f"The key of {ticked(model.name)} matches more than one row, so it cannot name one."
        raise CallError(ErrorCode.EXECUTION_FAILED, message, rule="key")
    return rows[0]


def require_visible(context: Context, model: ObjectModel, rows: Sequence[Row]) -> Reading[None]:
    for rule in (yield from hiding_rules(context, model, rows)):
        if rule is not None:
            raise not_found(model, rule)


def require_allowed(
    context: Context, model: ObjectModel, rows: Sequence[Row], policies: Sequence[RowPolicy] | None = None
) -> Reading[None]:
    """Hold rows to their policies as an action would leave them."""
    for rule in (yield from hiding_rules(context, model, rows, policies)):
        if rule is not None:
            message = next((policy.message for policy in model.row_policies if policy.name == rule), None)
            default = f"That would leave a {ticked(model.name)} that is not yours to write."
            raise CallError(ErrorCode.POLICY_DENIED, message or default, rule=rule)


def hiding_rules(
    context: Context, model: ObjectModel, rows: Sequence[Row], policies: Sequence[RowPolicy] | None = None
) -> Reading[list[str | None]]:
    """For each row, the rule that hides it from the caller, or None."""
    org = context.caller.org
    verdicts = ["org" if model.org_column and (org is None or row.org != org) else None for row in rows]
    for policy in model.row_policies if policies is None else policies:
        variables = context.variables()
        if len(rows) > 1 and _spares_every_row(policy, variables):
            continue
        need_parent = []
        for index, row in enumerate(rows):
            if verdicts[index] is not None:
                continue
            variables["record"] = row
            try:
                if policy.when is not None and not truth(policy.when.evaluate(variables)):
                    continue
                if policy.that is not None and not truth(policy.that.evaluate(variables)):
                    verdicts[index] = policy.name
                elif policy.through is not None:
                    need_parent.append(index)
            except EvaluationError:
                verdicts[index] = policy.name
        if policy.through is not None and need_parent:
            links = {index: tuple(map(rows[index].get, policy.through.match)) for index in need_parent}
            allowed = yield from _allowed_parents(context, policy.through, set(links.values()))
            for index, link in links.items():
                if link not in allowed:
                    verdicts[index] = policy.name
    return verdicts


def _spares_every_row(policy: RowPolicy, variables: Variables) -> bool:
    """Whether a `when` that does not read the row is false."""
    try:
        return (
            policy.when is not None
            and "record" not in policy.when.variables
            and policy.when.evaluate(variables) is False
        )
    except EvaluationError:
        return False


def _allowed_parents(context: Context, through: Through, links: set[Key]) -> Reading[set[Key]]:
    """The links that lead to an allowed parent. One query finds them all, unless a link leads to several rows."""
    model = context.model(through.object)
    names = tuple(through.match.values())
    wanted = {link for link in links if None not in link}
    allowed: set[Key] = set()
    query = Query(model, model.policy_fields.union(names), matching(names, wanted), len(wanted) + 1)
    while query.where is not NEVER:
        batch = yield query
        parents = [row for row in batch.rows if tuple(map(row.get, names)) in wanted]
        verdicts = yield from hiding_rules(context, model, parents)
        allowed.update(tuple(map(row.get, names)) for row, rule in zip(parents, verdicts, strict=True) if rule is None)
        if batch.resume_after is None:
            break
        where = all_of([matching(names, wanted - allowed), narrow_to_policies(context, model)])
        query = query._replace(where=where, after=batch.resume_after, limit=LARGEST_BATCH)
    return allowed
