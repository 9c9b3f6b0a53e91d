"""Create the tables."""

import secrets
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, String, Text

revision = "1"
down_revision = None

_SERIAL = BigInteger().with_variant(Integer(), "sqlite")
_DIGEST = String(64)
_ID = String(36)
_NAME = String(255)
_TIME = String(27)


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def upgrade() -> None:
    state = op.create_table(
        "capgate_state",
        Column("id", Integer, primary_key=True, autoincrement=False),
        _required("secret", _DIGEST),
        _required("revocation_counter", BigInteger),
    )
    op.bulk_insert(state, [{"id": 1, "secret": secrets.token_hex(32), "revocation_counter": 0}])
    op.create_table(
        "capgate_tokens",
        Column("id", _ID, primary_key=True),
        _required("token_hash", _DIGEST),
        _required("client", _NAME),
        Column("user_name", _NAME),
        Column("org", _NAME),
        _required("scopes", Text),
        _required("issued_at", _TIME),
        _required("expires_at", _TIME),
    )
    op.create_table(
        "capgate_revocations",
        Column("kind", String(16), primary_key=True),
        Column("subject", _NAME, primary_key=True),
        Column("name", _NAME, primary_key=True),
        _required("revoked_at", _TIME),
    )
    op.create_table(
        "capgate_receipts",
        Column("call_key", _DIGEST, primary_key=True),
        _required("fingerprint", _DIGEST),
        _required("capability_version", String(64)),
        _required("argument_types", Text),
        Column("result", Text),
        _required("request_id", _ID),
        _required("created_at", _TIME),
    )
    op.create_table(
        "capgate_audit",
        Column("id", _SERIAL, primary_key=True),
        _required("at", _TIME),
        _required("request_id", _ID),
        Column("prompt_request_id", _ID),
        _required("operation", String(16)),
        Column("user_name", _NAME),
        _required("actor_type", String(16)),
        _required("client", _NAME),
        Column("service_user", _NAME),
        Column("tenant", _NAME),
        Column("org", _NAME),
        Column("capability", _NAME),
        Column("capability_version", String(64)),
        _required("snapshot", String(71)),
        Column("object", _NAME),
        Column("record_id", Text),
        _required("outcome", String(32)),
        Column("rule", Text),
        _required("idempotent_hit", Boolean),
        Column("open_call", _DIGEST),
        Column("open_until", _TIME),
    )
    op.create_table(
        "capgate_execution_log",
        Column("id", _SERIAL, primary_key=True),
        _required("request_id", _ID),
        _required("operation", String(16)),
        _required("object", _NAME),
        _required("record_id", Text),
        _required("fields", Text),
    )
    op.create_table(
        "capgate_history",
        Column("id", _SERIAL, primary_key=True),
        _required("request_id", _ID),
        _required("object", _NAME),
        _required("record_id", Text),
        _required("field", _NAME),
        Column("old_value", Text),
        Column("new_value", Text),
    )
    for table, columns in (
        ("capgate_audit", ["request_id"]),
        ("capgate_audit", ["record_id"]),
        ("capgate_audit", ["open_call"]),
        ("capgate_execution_log", ["request_id"]),
        ("capgate_execution_log", ["record_id"]),
        ("capgate_history", ["request_id"]),
    ):
        op.create_index(f"{table}_by_{columns[0]}", table, columns)
