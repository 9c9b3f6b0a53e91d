"""capgate's own tables, as the code uses them. `migrations/` defines them; times are fixed-width UTC text."""

from typing import Any

from sqlalchemy import Insert, TableClause, bindparam, column, insert, table

REVISION = "1"
VERSION_TABLE = "capgate_version"
LOCK_ROWS = 8192
"""How many rows `capgate_locks` has. Only MySQL has that table."""


def _table(name: str, columns: str) -> TableClause:
    return table(f"capgate_{name}", *map(column, columns.split()))


version = _table("version", "version_num")
state = _table("state", "id secret revocation_counter lock_scheme")
locks = _table("locks", "id")
tokens = _table("tokens", "id token_hash client user_name org scopes issued_at expires_at")
revocations = _table("revocations", "kind subject name revoked_at")
receipts = _table("receipts", "call_key fingerprint capability_version argument_types result request_id created_at")
audit = _table(
    "audit",
    "id at request_id prompt_request_id operation user_name actor_type client service_user tenant org "
    "capability capability_version snapshot object record_id outcome rule idempotent_hit open_call open_until",
)
execution_log = _table("execution_log", "id request_id operation object record_id fields")
history = _table("history", "id request_id object record_id field old_value new_value")


def value(name: str) -> Any:
    """A placeholder, filled from the parameter of the same name."""
    return bindparam(name, None)


def insert_into(target: TableClause, *, leave_out: str = "") -> Insert:
    return insert(target).values({name: value(name) for name in target.c.keys() if name != leave_out})  # noqa: SIM118
