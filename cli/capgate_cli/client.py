"""An MCP client for the terminal, on the official SDK."""

import logging
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio.to_thread
import click
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import MCPError
from mcp_types import ElicitResult

from capgate.errors import CapgateError
from capgate.text import printable

_HTTP_REFUSALS = (401, 403, 404, 429, 503)


def ask_in_terminal(question: str) -> bool:
    """Anything but a yes, the end of input too, declines."""
    click.echo(f"{question} [y/N] ", nl=False, err=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty():
        click.echo(err=True)
    return answer.strip().lower() in ("y", "yes")


@asynccontextmanager
async def connect(url: str, token: str, confirm: Callable[[str], bool]) -> AsyncIterator[Client]:
    """`confirm` gets the prompt with its control characters escaped. Failures are raised as CapgateError."""
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    refusals: list[str] = []

    async def elicit(context: Any, params: Any) -> ElicitResult:
        prompt = "\n".join(map(printable, params.message.split("\n")))
        if await anyio.to_thread.run_sync(confirm, prompt, abandon_on_cancel=True):
            return ElicitResult(action="accept", content={"confirm": True})
        return ElicitResult(action="decline")

    async def note_refusal(response: httpx2.Response) -> None:
        """The SDK reports these without their status or body."""
        if response.status_code in _HTTP_REFUSALS:
            await response.aread()
            refusals.append(f"the server answered HTTP {response.status_code}: {response.text[:300]}")

    try:
        async with (
            httpx2.AsyncClient(
                headers={"Authorization": f"Bearer {token}"},
                timeout=httpx2.Timeout(30, read=None),
                event_hooks={"response": [note_refusal]},
                # A proxy from the environment has no business with a server on this machine.
                trust_env=httpx2.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
            ) as http,
            Client(streamable_http_client(url, http_client=http), elicitation_callback=elicit) as client,
        ):
            yield client
    except Exception as failure:
        cause = _innermost(failure)
        if isinstance(cause, httpx2.HTTPError | httpx2.InvalidURL):
            raise CapgateError(
                f"cannot reach the server ({type(cause).__name__}); is `capgate serve` running at that URL?"
            ) from None
        if isinstance(cause, MCPError):
            raise CapgateError(refusals[-1] if refusals else cause.message) from None
        raise cause from None


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
