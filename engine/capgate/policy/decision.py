"""The decision. Grants and permissions allow; everything else here can only take away.

Invariants: the first check that fails decides; a rule that cannot be evaluated denies; and a capability that is
unknown, ungranted, revoked or beyond the user's permissions gets one and the same answer.
"""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from capgate.errors import CallError, ErrorCode
from capgate.expr import CostExceeded, EvaluationError
from capgate.policy.access import Access, access_for
from capgate.policy.identity import Caller
from capgate.policy.scopes import Operation, allows, scope_for
from capgate.snapshot.model import Rule
from capgate.snapshot.snapshot import Snapshot
from capgate.text import ticked


@dataclass(frozen=True, slots=True)
class Decision:
    allowed: bool
    code: ErrorCode | None = None
    rule: str | None = None
    """The check or the named rule that denied."""
    message: str = ""
    field: str | None = None

    def __bool__(self) -> bool:
        return self.allowed

    def error(self) -> CallError:
        return CallError(self.code or ErrorCode.INTERNAL_ERROR, self.message, field=self.field, rule=self.rule)


ALLOWED = Decision(True)


def forbidden(rule: str | None) -> Decision:
    message = "That capability does not exist or is not available to you. Search for the ones that are."
    return Decision(False, ErrorCode.FORBIDDEN, rule, message)


_NOT_GRANTED = forbidden("grant")
_GRANT_EXPIRED = forbidden("grant-expired")
_REVOKED = forbidden("revoked")
_PRIVATE = forbidden("visibility")
_NO_PERMISSION = forbidden("permission")
_WRONG_TENANT = Decision(False, ErrorCode.TENANT_SCOPE_VIOLATION, "tenant", "This is not available to your tenant.")
_FOREIGN_ORG = Decision(
    False, ErrorCode.ORG_SCOPE_VIOLATION, "org", "The user is not a member of the token's organisation."
)
_NO_ORG = Decision(
    False, ErrorCode.ORG_SCOPE_VIOLATION, "org", "This capability needs a token with an active organisation."
)
_NEEDS_A_PERSON = Decision(
    False, ErrorCode.USER_DELEGATION_REQUIRED, "actor", "This needs a token that a person has delegated."
)


def missing_scope(operation: Operation, code: str | None) -> Decision:
    message = f"The token lacks the scope {ticked(scope_for(operation, code), limit=200)}."
    return Decision(False, ErrorCode.INSUFFICIENT_SCOPE, "scope", message)


def authority(
    snapshot: Snapshot, caller: Caller, operation: Operation | None, code: str, now: datetime
) -> Access | Decision:
    """Everything that can be decided without the arguments or a row: the caller's access, or the denial.

    Without an `operation`, it is the one that runs the capability.
    """
    try:
        access = access_for(snapshot, caller.client, code)
    except CallError as error:
        return Decision(False, error.code, error.rule, error.message)
    if operation is None:
        operation = access.operation if access else "invoke"
    # First, because it depends on the token alone: over HTTP it is answered before the protocol layer.
    if operation not in caller.operations and not allows(caller.scopes, operation, code):
        return missing_scope(operation, code)
    if code in caller.revoked_codes:
        return _REVOKED
    if access is None:
        return _NOT_GRANTED
    if access.expires is not None and now >= access.expires:
        return _GRANT_EXPIRED
    if access.private and not caller.in_process:
        return _PRIVATE
    if not caller.tenant_is_served or (access.fixed_tenants and access.fixed_tenants != {caller.tenant}):
        return _WRONG_TENANT
    if not caller.org_is_own:
        return _FOREIGN_ORG
    if access.needs_org and caller.org is None:
        return _NO_ORG
    if access.permission not in caller.permissions:
        return _NO_PERMISSION
    if (
        caller.actor_type != "USER"
        and operation != "discover"
        and not (operation == "read" and access.grant.allow_service)
    ):
        return _NEEDS_A_PERSON
    if access.caller_rules:
        verdict = check_policies(access.caller_rules, {"caller": caller.for_cel, "capability": access.for_cel})
        if not verdict.allowed:
            return forbidden(verdict.rule) if operation == "discover" else verdict
    if operation != access.operation and operation != "discover":
        message = f"This capability is run with the tool `{access.tool}`."
        return Decision(False, ErrorCode.INVALID_ARGUMENT, "behavior", message, "capabilityCode")
    return access


def discovery_terms(access: Access) -> Hashable:
    """All that `authority` reads of an access to decide discovery, apart from its code and permission.

    Keep the two in step.
    """
    if access.caller_rules:
        return access
    return access.expires, access.private, access.fixed_tenants, access.needs_org


def singles_out_codes(caller: Caller) -> bool:
    """Whether `authority` may tell apart, for this caller, two capabilities that are on equal terms."""
    return bool(caller.revoked_codes) or "discover" not in caller.operations


def listed_access(snapshot: Snapshot, caller: Caller, code: str, now: datetime) -> Access | None:
    """The access to a capability that search shows to the caller."""
    access = authority(snapshot, caller, "discover", code, now)
    return access if type(access) is Access and not access.private else None


def check_policies(
    rules: Iterable[Rule], variables: Mapping[str, Any], denial: ErrorCode = ErrorCode.POLICY_DENIED
) -> Decision:
    for rule in rules:
        try:
            if rule.when is not None and not truth(rule.when.evaluate(variables)):
                continue
            outcome = rule.that.evaluate(variables)
            if outcome is not True and not truth(outcome):
                return Decision(False, denial, rule.name, rule.message)
        except EvaluationError as error:
            return evaluation_failed(rule.name, error)
    return ALLOWED


def check_requirements(rules: Iterable[Rule], variables: Mapping[str, Any]) -> Decision:
    return check_policies(rules, variables, ErrorCode.PRECONDITION_FAILED)


def truth(value: object) -> bool:
    """A NULL in a boolean column is neither true nor false."""
    if value is True or value is False:
        return value
    raise EvaluationError("a condition is null")


def evaluation_failed(rule: str, error: EvaluationError) -> Decision:
    cause = f" ({error})" if isinstance(error, CostExceeded | LookupFailed) else ""
    message = f"{ticked(rule)} could not be evaluated for this request{cause}, so the call is denied."
    return Decision(False, ErrorCode.POLICY_ERROR, rule, message)


class LookupFailed(EvaluationError):
    """A look-up found more rows than it may, or one that it cannot read."""
