"""The clock and the person."""

import inspect
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from mcp_types import ElicitResult


def new_key():
    return str(uuid4())


class Clock:
    def __init__(self):
        self.now = datetime.now(UTC)

    def __call__(self):
        return self.now

    def advance(self, **length):
        self.now += timedelta(**length)


class Person:
    """Answers prompts, as `confirm=person` in Python or through an MCP client. `meanwhile` runs while one is open."""

    def __init__(self, accepts=True, meanwhile=None):
        self.accepts = accepts
        self.meanwhile = meanwhile
        self.prompts = []

    async def _consider(self, text):
        self.prompts.append(text)
        if self.meanwhile and inspect.isawaitable(happening := self.meanwhile()):
            await happening
        return self.accepts

    async def __call__(self, prompt):
        return await self._consider(prompt.text)

    async def elicit(self, context, params):
        if await self._consider(params.message):
            return ElicitResult(action="accept", content={"confirm": True})
        return ElicitResult(action="decline")
