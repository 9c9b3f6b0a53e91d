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
    refusal: str | None = None
    connected = False

    async def elicit(context: Any, params: Any) -> ElicitResult:
        prompt = "\n".join(map(printable, params.message.split("\n")))
        if await anyio.to_thread.run_sync(confirm, prompt, abandon_on_cancel=True):
            return ElicitResult(action="accept", content={"confirm": True})
        return ElicitResult(action="decline")

    async def note_refusal(response: httpx2.Response) -> None:
        """The SDK reports these without their status or body."""
        nonlocal refusal
        if response.request.method == "POST":
            refusal = await _explained(response) if response.is_error else None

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
            connected = True
            yield client
    except Exception as failure:
        cause = _innermost(failure)
        if isinstance(cause, httpx2.HTTPError | httpx2.InvalidURL):
            raise CapgateError(
                f"cannot reach the server ({type(cause).__name__}); is `capgate serve` running at that URL?"
            ) from None
        if isinstance(cause, MCPError):
            otherwise = cause.message if connected else "what answers at that URL is not an MCP server"
            raise CapgateError(refusal or otherwise) from None
        raise cause from None


async def _explained(response: httpx2.Response) -> str:
    await response.aread()
    try:
        body = response.json()
        reason = str(body.get("error", body)["message"])
    except (ValueError, AttributeError, KeyError, TypeError):
        reason = response.text if len(response.text) < 100 else response.reason_phrase
    return f"the server answered HTTP {response.status_code}: {printable(reason[:300])}"


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
