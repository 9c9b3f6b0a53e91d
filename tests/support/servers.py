"""A server on a loopback port, and the SDK's own client."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from mcp import Client
from mcp.client.oauth import BearerAuth

import capgate
from capgate.runtime.clock import system_clock
from capgate.runtime.service import Service, open_service
from capgate.store import tokens
from capgate_server.serving import serving
from capgate_server.settings import Settings

ERAS = {"2025": "legacy", "2026": "2026-07-28"}


@dataclass
class Agent:
    client: Client

    async def __call__(self, tool, **tool_input):
        """The structured content of a result or an error."""
        result = await self.client.call_tool(f"capability.{tool}", tool_input)
        assert json.loads(result.content[0].text) == result.structured_content
        assert result.is_error == ("errorCode" in result.structured_content)
        return result.structured_content


@asynccontextmanager
async def connect(url, token, person=None, era="2026"):
    """Without a person, the client cannot show a form."""
    elicit = person.elicit if person else None
    async with Client(url, auth=BearerAuth(token), mode=ERAS[era], elicitation_callback=elicit) as client:
        yield Agent(client)


@dataclass
class Server:
    url: str
    service: Service

    async def token(self, client, user=None, **facts):
        identity, now = capgate.Identity(client=client, user=user, **facts), self.service.clock()
        expires = now + timedelta(hours=1)
        return await self.service.database.write(lambda session: tokens.issue(session, identity, now, expires))

    def connect(self, token, person=None, era="2026"):
        return connect(self.url, token, person, era)


@asynccontextmanager
async def serve(snapshot, database, clock=system_clock, reloader=None, **settings):
    await capgate.migrate(database.url)
    configured = Settings(port=0, **settings)
    async with (
        open_service(snapshot, database.url, clock=clock, identity_only=configured.ping_only) as service,
        serving(service, configured, reloader) as url,
    ):
        yield Server(url, service)
