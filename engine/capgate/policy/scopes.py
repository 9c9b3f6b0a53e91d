"""Token scopes: `capability:*`, or `capability:<operation>` with an optional `:<code>`."""

import re
from collections.abc import Sequence
from typing import Literal

Operation = Literal["discover", "read", "invoke"]

OPERATIONS: tuple[Operation, ...] = ("discover", "read", "invoke")
ALL_SCOPES = "capability:*"
CAPABILITY_CODE = re.compile(r"(?=.{1,128}\Z)[a-z][a-z0-9_-]*(\.[a-z][a-z0-9_-]*)+")


def scope_for(operation: Operation, code: str | None = None) -> str:
    return f"capability:{operation}:{code}" if code else f"capability:{operation}"


def unrestricted_operations(scopes: Sequence[str]) -> frozenset[Operation]:
    return frozenset(operation for operation in OPERATIONS if ALL_SCOPES in scopes or scope_for(operation) in scopes)


def allows(scopes: Sequence[str], operation: Operation, code: str | None) -> bool:
    """Without a code: whether the scopes allow the operation for any capability at all."""
    if ALL_SCOPES in scopes or scope_for(operation) in scopes:
        return True
    if code is None:
        return any(scope.startswith(scope_for(operation) + ":") for scope in scopes)
    return scope_for(operation, code) in scopes


def is_scope(text: str) -> bool:
    prefix, _, rest = text.partition(":")
    operation, colon, code = rest.partition(":")
    narrow = prefix == "capability" and operation in OPERATIONS and (not colon or CAPABILITY_CODE.fullmatch(code))
    return text == ALL_SCOPES or bool(narrow)
