"""The same calls through the Python API and over MCP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

import capgate
from benchmarks.bench import serve
from benchmarks.client import Client, Json
from benchmarks.databases import Database


@dataclass(frozen=True)
class InPython:
    gateway: capgate.Gateway
    identity: capgate.Identity

    async def read(self, code: str) -> Json:
        return await self.gateway.read(self.identity, code)

    async def invoke(self, code: str, record_id: str, arguments: Json) -> Json:
        return await self.gateway.invoke(
            self.identity, code, arguments, record_id=record_id, idempotency_key=str(uuid4()), confirm=lambda _: True
        )


@dataclass(frozen=True)
class OverMcp:
    client: Client

    async def read(self, code: str) -> Json:
        return await self.client.capability("read", capabilityCode=code)

    async def invoke(self, code: str, record_id: str, arguments: Json) -> Json:
        return await self.client.capability(
            "invoke", capabilityCode=code, recordId=record_id, arguments=arguments, idempotencyKey=str(uuid4())
        )


Way = InPython | OverMcp


@asynccontextmanager
async def both_ways(snapshot: Path, database: Database, token: str) -> AsyncIterator[dict[str, Way]]:
    with serve(snapshot, database) as server:
        async with (
            capgate.open_gateway(capgate.load_snapshot(snapshot), database.url) as gateway,
            Client(server.port, token) as client,
        ):
            yield {"Python": InPython(gateway, await gateway.authenticate(token)), "MCP": OverMcp(client)}
