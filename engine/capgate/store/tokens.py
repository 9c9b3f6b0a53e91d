"""Built-in bearer tokens. Only their hashes are stored."""

import hashlib
import hmac
import re
import secrets
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import select

from capgate.policy.identity import Identity
from capgate.store import own_tables as own
from capgate.store.database import Runner, Session, Statement
from capgate.values.times import format_instant

_TOKEN = re.compile(r"cg_([0-9a-f]{16})_[\w-]{43}", re.ASCII)

_columns = own.tokens.c
_ALL = select(
    _columns.token_hash,
    _columns.id,
    _columns.client,
    _columns.user_name,
    _columns.org,
    _columns.scopes,
    _columns.expires_at,
)
_COUNTER = select(own.state.c.revocation_counter).scalar_subquery()
_FIND = Statement(_ALL.add_columns(_COUNTER).where(_columns.id == own.value("id")))
_UNEXPIRED = Statement(_ALL.where(_columns.expires_at > own.value("now")).order_by(_columns.issued_at))
_INSERT = Statement(own.insert_into(own.tokens))


def token_id(token: str) -> str | None:
    """The public part of a built-in token, which names it in `token list` and `revoke`."""
    match = _TOKEN.fullmatch(token)
    return match and match[1]


def _hash(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


async def issue(session: Session, identity: Identity, now: datetime, expires: datetime) -> str:
    public = secrets.token_hex(8)
    token = f"cg_{public}_{secrets.token_urlsafe(32)}"
    row = {
        "id": public,
        "token_hash": _hash(token),
        "client": identity.client,
        "user_name": identity.user,
        "org": identity.org,
        "scopes": " ".join(identity.scopes),
        "issued_at": format_instant(now),
        "expires_at": format_instant(expires),
    }
    await session.execute(_INSERT, row)
    return token


async def verify(runner: Runner, token: str) -> tuple[Identity, int] | None:
    """Whose token this is, and the revocation counter. Expiry and revocation are checked later."""
    if public := token_id(token):
        for row in await runner.fetch(_FIND, {"id": public}):
            if hmac.compare_digest(row[0], _hash(token)):
                return _identity(tuple(row[:-1])), row[-1]
    return None


async def exists(session: Session, public: str) -> bool:
    return bool(await session.fetch(_FIND, {"id": public}))


async def unexpired(session: Session, now: datetime) -> list[Identity]:
    return [_identity(tuple(row)) for row in await session.fetch(_UNEXPIRED, {"now": format_instant(now)})]


@lru_cache(maxsize=10_000)
def _identity(row: tuple[Any, ...]) -> Identity:
    _, public, client, user, org, scopes, expires = row
    return Identity(
        client=client,
        user=user,
        org=org,
        scopes=tuple(scopes.split()),
        token_id=public,
        expires=datetime.fromisoformat(expires),
    )
