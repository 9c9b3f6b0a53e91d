"""Create the tables."""

import secrets
from typing import Any

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Integer, String, Table, Text, func, inspect, select
from sqlalchemy.dialects.mysql import LONGTEXT

revision = "1"
down_revision = None


def _string(length: int) -> String:
    return String(length).with_variant(String(length, collation="C"), "postgresql")


_SERIAL = BigInteger().with_variant(Integer(), "sqlite")
_TEXT = Text().with_variant(LONGTEXT(), "mysql")
_DIGEST = _string(64)
_ID = _string(36)
_NAME = _string(255)
_TIME = _string(27)
_LOCK_ROWS = 8192


def _create(name: str, *columns: Column[Any], indexed: tuple[str, ...] = ()) -> Table:
    """Keeps what an interrupted run has made."""
    connection = op.get_bind()
    # These compare case, accents and trailing spaces exactly.
    binary = "utf8mb4_nopad_bin" if getattr(connection.dialect, "is_mariadb", False) else "utf8mb4_0900_bin"
    options: dict[str, Any] = {"mysql_engine": "InnoDB", "mysql_charset": "utf8mb4", "mysql_collate": binary}
    table = op.create_table(name, *columns, if_not_exists=True, **options)
    existing = {index["name"] for index in inspect(connection).get_indexes(name)}
    for column in indexed:
        # A record ID can be longer than a B-tree's entries may be.
        long: dict[str, Any] = {"mysql_length": 191, "postgresql_using": "spgist"} if column == "record_id" else {}
        if f"{name}_by_{column}" not in existing:
            op.create_index(f"{name}_by_{column}", name, [column], **long)
    return table


def _fill(table: Table, rows: list[dict[str, Any]]) -> None:
    if not op.get_bind().scalar(select(func.count()).select_from(table)):
        op.execute(table.insert().values(rows))


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


def upgrade() -> None:
    state = _create(
        "capgate_state",
        Column("id", Integer, primary_key=True, autoincrement=False),
        _required("secret", _DIGEST),
        _required("revocation_counter", BigInteger),
        Column("lock_scheme", _DIGEST),
    )
    _fill(state, [{"id": 1, "secret": secrets.token_hex(32), "revocation_counter": 0}])
    if op.get_bind().dialect.name == "mysql":
        locks = _create("capgate_locks", Column("id", Integer, primary_key=True, autoincrement=False))
        _fill(locks, [{"id": number} for number in range(_LOCK_ROWS)])
    _create(
        "capgate_tokens",
        Column("id", _ID, primary_key=True),
        _required("token_hash", _DIGEST),
        _required("client", _NAME),
        Column("user_name", _NAME),
        Column("org", _NAME),
        _required("scopes", _TEXT),
        _required("issued_at", _TIME),
        _required("expires_at", _TIME),
    )
    _create(
        "capgate_revocations",
        Column("kind", _string(16), primary_key=True),
        Column("subject", _NAME, primary_key=True),
        Column("name", _NAME, primary_key=True),
        _required("revoked_at", _TIME),
    )
    _create(
        "capgate_receipts",
        Column("call_key", _DIGEST, primary_key=True),
        _required("fingerprint", _DIGEST),
        _required("capability_version", _string(64)),
        _required("argument_types", _TEXT),
        Column("result", _TEXT),
        _required("request_id", _ID),
        _required("created_at", _TIME),
    )
    _create(
        "capgate_audit",
        Column("id", _SERIAL, primary_key=True),
        _required("at", _TIME),
        _required("request_id", _ID),
        Column("prompt_request_id", _ID),
        _required("operation", _string(16)),
        Column("user_name", _TEXT),
        _required("actor_type", _string(16)),
        _required("client", _TEXT),
        Column("service_user", _TEXT),
        Column("tenant", _TEXT),
        Column("org", _TEXT),
        Column("capability", _TEXT),
        Column("capability_version", _TEXT),
        _required("snapshot", _string(71)),
        Column("object", _TEXT),
        Column("record_id", _TEXT),
        _required("outcome", _string(32)),
        Column("rule", _TEXT),
        _required("idempotent_hit", Boolean),
        Column("open_call", _DIGEST),
        Column("open_until", _TIME),
        indexed=("at", "request_id", "record_id", "open_call"),
    )
    _create(
        "capgate_execution_log",
        Column("id", _SERIAL, primary_key=True),
        _required("request_id", _ID),
        _required("operation", _string(16)),
        _required("object", _TEXT),
        _required("record_id", _TEXT),
        _required("fields", _TEXT),
        indexed=("request_id", "record_id"),
    )
    _create(
        "capgate_history",
        Column("id", _SERIAL, primary_key=True),
        _required("request_id", _ID),
        _required("object", _TEXT),
        _required("record_id", _TEXT),
        _required("field", _TEXT),
        Column("old_value", _TEXT),
        Column("new_value", _TEXT),
        indexed=("request_id",),
    )
