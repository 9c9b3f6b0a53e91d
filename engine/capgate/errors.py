"""The errors that callers see. Their messages never hold argument values, row values or SQL."""

from enum import StrEnum


class ErrorCode(StrEnum):
    INVALID_ARGUMENT = "INVALID_ARGUMENT"
    UNAUTHENTICATED = "UNAUTHENTICATED"
    INSUFFICIENT_SCOPE = "INSUFFICIENT_SCOPE"
    FORBIDDEN = "FORBIDDEN"
    TENANT_SCOPE_VIOLATION = "TENANT_SCOPE_VIOLATION"
    ORG_SCOPE_VIOLATION = "ORG_SCOPE_VIOLATION"
    USER_DELEGATION_REQUIRED = "USER_DELEGATION_REQUIRED"
    POLICY_DENIED = "POLICY_DENIED"
    PRECONDITION_FAILED = "PRECONDITION_FAILED"
    POLICY_ERROR = "POLICY_ERROR"
    POLICY_MISMATCH = "POLICY_MISMATCH"
    RECORD_NOT_FOUND = "RECORD_NOT_FOUND"
    RECORD_CHANGED = "RECORD_CHANGED"
    CONSTRAINT_VIOLATION = "CONSTRAINT_VIOLATION"
    CONFIRMATION_REQUIRED = "CONFIRMATION_REQUIRED"
    CONFIRMATION_DECLINED = "CONFIRMATION_DECLINED"
    CONFIRMATION_EXPIRED = "CONFIRMATION_EXPIRED"
    IDEMPOTENCY_CONFLICT = "IDEMPOTENCY_CONFLICT"
    INVALID_CURSOR = "INVALID_CURSOR"
    RATE_LIMITED = "RATE_LIMITED"
    TIMEOUT = "TIMEOUT"
    CATALOG_UNAVAILABLE = "CATALOG_UNAVAILABLE"
    AUTHORIZATION_UNAVAILABLE = "AUTHORIZATION_UNAVAILABLE"
    AUDIT_UNAVAILABLE = "AUDIT_UNAVAILABLE"
    DATABASE_UNAVAILABLE = "DATABASE_UNAVAILABLE"
    OUTCOME_UNKNOWN = "OUTCOME_UNKNOWN"
    OUTPUT_SCHEMA_INVALID = "OUTPUT_SCHEMA_INVALID"
    EXECUTION_FAILED = "EXECUTION_FAILED"
    INTERNAL_ERROR = "INTERNAL_ERROR"

    @property
    def retryable(self) -> bool:
        """Whether the same request, with the same idempotency key, may succeed if it is sent again."""
        return self.endswith("_UNAVAILABLE") or self in _RETRYABLE

    @property
    def is_fault(self) -> bool:
        """Whether an operator or an author has to act, rather than the caller."""
        return self.endswith("_UNAVAILABLE") or self in _FAULTS


_FAULTS = frozenset(
    {ErrorCode.OUTCOME_UNKNOWN, ErrorCode.OUTPUT_SCHEMA_INVALID, ErrorCode.EXECUTION_FAILED, ErrorCode.INTERNAL_ERROR}
)
_RETRYABLE = frozenset(
    {
        ErrorCode.OUTCOME_UNKNOWN,
        ErrorCode.RATE_LIMITED,
        ErrorCode.TIMEOUT,
        ErrorCode.RECORD_CHANGED,
        ErrorCode.CONFIRMATION_EXPIRED,
    }
)


class CapgateError(Exception):
    """The base of every error that capgate raises on purpose."""


class SetupError(CapgateError):
    """A file, URL or database cannot be used. The message is for the operator, and says what to do."""


class CallError(CapgateError):
    """A call was refused or failed. The message is for the agent; `rule` is for the audit."""

    def __init__(self, code: ErrorCode, message: str, *, field: str | None = None, rule: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.field = field
        self.rule = rule
        self.request_id: str | None = None

    def __reduce__(self) -> tuple[object, ...]:
        """So that it can cross to another process, as task queues need."""
        return type(self), (self.code, self.message), vars(self)

    def to_wire(self) -> dict[str, object]:
        error: dict[str, object] = {
            "requestId": self.request_id,
            "errorCode": self.code.value,
            "message": self.message,
            "retryable": self.code.retryable,
        }
        return error if self.field is None else error | {"field": self.field}


def invalid_argument(field: str, message: str) -> CallError:
    return CallError(ErrorCode.INVALID_ARGUMENT, message, field=field, rule="arguments")
