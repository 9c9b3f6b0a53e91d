"""The FastMCP servers: `python -m benchmarks.peers.fastmcp_server (plain|guarded|guarded-2025) DATABASE_URL PORT`.

The guarded one does what capgate does for a write, by hand and for this one table: a token looked up on every request,
a receipt, a prompt that its first answer uses up, a pending audit row, and one transaction for the change, receipt,
log and outcome. It is written for speed: no ORM, no output schema, and one thread hop a transaction on SQLite.
"""

# The peers are installed apart from the project, so mypy cannot see their types.
# mypy: disable-error-code="import-not-found, misc, untyped-decorator, no-any-return"

import asyncio
import hashlib
import json
import sqlite3
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import asyncpg
import uvloop
from fastmcp import Context, FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth import AccessToken, TokenVerifier
from fastmcp.server.dependencies import get_access_token
from mcp_types import ElicitRequest, ElicitRequestFormParams, ElicitResult, InputRequiredResult

from benchmarks.processes import HOST

Statement = tuple[Any, ...]
"""SQL, then its parameters."""

FORM = {"type": "object", "properties": {"confirm": {"type": "boolean"}}, "required": ["confirm"]}
_MOVE = "UPDATE peer_audit SET outcome = $1 WHERE request_id = $2 AND outcome = $3"


class Sqlite:
    def __init__(self, path: str) -> None:
        self._reader = sqlite3.connect(path, isolation_level=None)
        self._writer = sqlite3.connect(path, isolation_level="IMMEDIATE", check_same_thread=False)
        self._writer.execute("PRAGMA journal_mode = WAL")
        self._writer.execute("PRAGMA synchronous = FULL")
        self._thread = ThreadPoolExecutor(1)

    async def row(self, sql: str, *parameters: object) -> Any:
        return self._reader.execute(sql.replace("$", "?"), parameters).fetchone()

    async def commit(self, *statements: Statement) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._commit, statements)

    def _commit(self, statements: tuple[Statement, ...]) -> None:
        with self._writer:
            for sql, *parameters in statements:
                _require(self._writer.execute(sql.replace("$", "?"), parameters).rowcount == 1, "CONFLICT")


class Postgres:
    def __init__(self, pool: asyncpg.Pool) -> None:
        self._pool = pool

    async def row(self, sql: str, *parameters: object) -> Any:
        return await self._pool.fetchrow(sql, *parameters)

    async def commit(self, *statements: Statement) -> None:
        if len(statements) == 1:
            _require((await self._pool.execute(*statements[0])).endswith(" 1"), "CONFLICT")
            return
        async with self._pool.acquire() as connection, connection.transaction():
            for statement in statements:
                _require((await connection.execute(*statement)).endswith(" 1"), "CONFLICT")


Database = Sqlite | Postgres


def _require(condition: object, error: str) -> None:
    if not condition:
        raise ToolError(error)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class StoredTokens(TokenVerifier):
    def __init__(self, database: Database) -> None:
        super().__init__()
        self._database = database

    async def verify_token(self, token: str) -> AccessToken | None:
        query = "SELECT client, user_name, tenant, scope, expires FROM peer_tokens WHERE hash = $1 AND revoked = 0"
        if (found := await self._database.row(query, _digest(token))) is None:
            return None
        client, user, tenant, scope, expires = found
        claims = {"sub": user, "tenant": tenant}
        return AccessToken(token=token, client_id=client, scopes=[scope], expires_at=expires, claims=claims)


def plain(database: Database) -> FastMCP:
    server = FastMCP("plain")

    @server.tool(output_schema=None)
    async def echo(text: str) -> str:
        return text

    @server.tool(output_schema=None)
    async def set_note(id: int, note: str) -> str:
        await database.commit(("UPDATE orders SET note = $1 WHERE id = $2", note, id))
        return "SUCCESS"

    return server


def guarded(database: Database, *, on_stream: bool) -> FastMCP:
    server = FastMCP("guarded", auth=StoredTokens(database))

    @server.tool(output_schema=None)
    async def set_note(id: int, note: str, key: str, context: Context) -> dict[str, Any] | InputRequiredResult:
        token = get_access_token()
        user, tenant = token.claims["sub"], token.claims["tenant"]
        _require("orders:write" in token.scopes, "FORBIDDEN")
        _require(16 <= len(key) <= 128 and len(note) <= 200, "INVALID_ARGUMENT")
        call_key, fingerprint = _digest(f"{tenant} {id} {key}"), _digest(json.dumps([user, token.client_id, note]))
        if receipt := await database.row("SELECT fingerprint, result FROM peer_receipts WHERE call_key = $1", call_key):
            _require(receipt[0] == fingerprint, "IDEMPOTENCY_CONFLICT")
            return json.loads(receipt[1]) | {"idempotentHit": True}

        # FastMCP seals the state, and binds it to the caller and the arguments.
        if context.request_state is not None:
            request_id, old_note = json.loads(context.request_state)
            reply = (context.input_responses or {}).get("confirm")
        else:
            order = await database.row("SELECT status, note FROM orders WHERE id = $1 AND tenant_id = $2", id, tenant)
            _require(order, "RECORD_NOT_FOUND")
            _require(order[0] == "open", "PRECONDITION_FAILED")
            request_id, old_note = str(uuid.uuid4()), order[1]
            audit = "INSERT INTO peer_audit VALUES ($1, $2, $3, $4, $5, 'set_note', $6, 'AWAITING')"
            await database.commit((audit, request_id, time.time(), user, token.client_id, tenant, str(id)))
            text = f"Change order {id}\nnote: {json.dumps(old_note)} -> {json.dumps(note)}\n{fingerprint[:12]}"
            if not on_stream:
                question = ElicitRequest(params=ElicitRequestFormParams(message=text, requested_schema=FORM))
                state = json.dumps([request_id, old_note])
                return InputRequiredResult(input_requests={"confirm": question}, request_state=state)
            reply = await context.session.elicit_form(text, FORM, related_request_id=context.request_id)

        accepted = isinstance(reply, ElicitResult) and reply.action == "accept" and reply.content == {"confirm": True}
        await database.commit((_MOVE, "PENDING" if accepted else "DECLINED", request_id, "AWAITING"))
        _require(accepted, "CONFIRMATION_DECLINED")
        result = {"requestId": request_id, "status": "SUCCESS", "record": {"id": id, "note": note}}
        update = (
            "UPDATE orders SET note = $1, updated_by = $2"
            " WHERE id = $3 AND tenant_id = $4 AND status = 'open' AND note = $5"
        )
        await database.commit(
            ("INSERT INTO peer_receipts VALUES ($1, $2, $3)", call_key, fingerprint, json.dumps(result)),
            (update, note, user, id, tenant, old_note),
            ("INSERT INTO peer_execution_log VALUES ($1, 'orders', $2, 'note')", request_id, str(id)),
            (_MOVE, "SUCCESS", request_id, "PENDING"),
        )
        return result | {"idempotentHit": False}

    return server


async def _keep_session(connection: asyncpg.Connection) -> None:
    """No call changes session state, so the pool's reset would be a wasted round trip."""


async def main(kind: str, url: str, port: str) -> None:
    if url.startswith("sqlite:///"):
        database: Database = Sqlite(url.removeprefix("sqlite:///"))
    else:
        database = Postgres(await asyncpg.create_pool(url, min_size=16, max_size=16, reset=_keep_session))
    on_stream = kind == "guarded-2025"
    server = plain(database) if kind == "plain" else guarded(database, on_stream=on_stream)
    await server.run_http_async(
        show_banner=False,
        host=HOST,
        port=int(port),
        log_level="critical",
        json_response=not on_stream,
        uvicorn_config={"access_log": False, "server_header": False, "proxy_headers": False},
    )


if __name__ == "__main__":
    uvloop.run(main(*sys.argv[1:]))
