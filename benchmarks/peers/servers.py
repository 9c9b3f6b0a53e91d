"""Starting the MCP peers."""

import hashlib
import json
import secrets
import time
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.databases import Database, Sqlite
from benchmarks.peers import install
from benchmarks.processes import HOST, REPOSITORY, Server, free_port, serving
from benchmarks.workload import TENANT

_GUARD_TABLES = """
CREATE TABLE peer_tokens (
  hash TEXT PRIMARY KEY, client TEXT, user_name TEXT, tenant TEXT, scope TEXT, expires BIGINT, revoked INTEGER
);
CREATE TABLE peer_receipts (call_key TEXT PRIMARY KEY, fingerprint TEXT, result TEXT);
CREATE TABLE peer_audit (
  request_id TEXT PRIMARY KEY, at DOUBLE PRECISION, user_name TEXT, client TEXT, tenant TEXT, tool TEXT,
  record_id TEXT, outcome TEXT
);
CREATE TABLE peer_execution_log (request_id TEXT, object TEXT, record_id TEXT, fields TEXT);
CREATE INDEX peer_log_by_record ON peer_execution_log (record_id);
"""


def prepare_guards(database: Database) -> str:
    """Create the guarded FastMCP server's tables, and return a token for it."""
    token = secrets.token_urlsafe(32)
    row = (
        hashlib.sha256(token.encode()).hexdigest(),
        "agent",
        "clerk",
        TENANT,
        "orders:write",
        int(time.time()) + 3600,
    )
    database.run(f"{_GUARD_TABLES} INSERT INTO peer_tokens VALUES {(*row, 0)};")
    return token


def fastmcp(kind: str, database: Database) -> AbstractContextManager[Server]:
    port, python = free_port(), install.python_with("fastmcp")
    return serving(port, python, "-m", "benchmarks.peers.fastmcp_server", kind, database.url, port, cwd=REPOSITORY)


def toolbox(database: Sqlite, folder: Path) -> AbstractContextManager[Server]:
    tool = {
        "kind": "sqlite-sql",
        "source": "shop",
        "description": "Set an order's note.",
        "statement": "UPDATE orders SET note = ? WHERE id = ?",
        "parameters": [
            {"name": "note", "type": "string", "description": "The note."},
            {"name": "id", "type": "integer", "description": "The order."},
        ],
    }
    source = {"kind": "sqlite", "database": f"{database.path}?_pragma=synchronous(FULL)"}
    configuration = folder / "tools.yaml"
    configuration.write_text(json.dumps({"sources": {"shop": source}, "tools": {"set_note": tool}}))
    port = free_port()
    options = ["--address", HOST, "--port", port, "--disable-version-check", "--disable-reload", "--log-level", "ERROR"]
    return serving(port, install.toolbox(), "--config", configuration, *options)
