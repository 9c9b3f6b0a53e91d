from contextlib import asynccontextmanager
from dataclasses import dataclass

import pytest

import capgate
from support.issuers import providing
from support.servers import Server, serve
from support.wire import Wire, content, wired


@dataclass
class Hub:
    server: Server
    wire: Wire
    log: pytest.LogCaptureFixture

    async def verdict(self, token):
        """`ok`, or the status and the rule that the log gives for it."""
        response = await self.wire.using(token).call("ping")
        if response.status_code == 200:
            return content(response)["status"].lower()
        [rule] = [
            record.fields["rule"]
            for record in self.log.records
            if record.msg == "request_refused" and record.fields["requestId"] == response.headers["X-Request-Id"]
        ]
        return f"{response.status_code} {rule}"

    async def find(self, token, **tool_input):
        return content(await self.wire.using(token).call("read", {"capabilityCode": "shop.order.find"} | tool_input))


@pytest.fixture
async def provider(clock):
    async with providing(clock) as provider:
        yield provider


@pytest.fixture
def compiled(shop):
    def with_issuers(*manifests):
        return capgate.compile_project(shop.write("\n---\n".join(manifests), "manifests/issuers.yaml").root)

    return with_issuers


@pytest.fixture
def trusting(compiled, shop_database, clock, caplog):
    """Serves the sample shop with these Issuers."""

    @asynccontextmanager
    async def start(*manifests, **settings):
        snapshot = compiled(*manifests)
        settings.setdefault("issuers", tuple(snapshot.content.issuers))
        async with serve(snapshot, shop_database, clock, **settings) as server, wired(server.url, "none") as wire:
            yield Hub(server, wire, caplog)

    return start


@pytest.fixture
async def hub(trusting, provider):
    async with trusting(provider.manifest()) as hub:
        yield hub
