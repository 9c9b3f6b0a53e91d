"""The demo's walk through the sample shop. Everything that it prints is what the server answered."""

from uuid import uuid4

import click
from mcp import Client
from rich.console import Console
from rich.padding import Padding
from rich.panel import Panel
from rich.text import Text

from capgate.errors import CapgateError
from capgate.store.audit_search import AuditFilter, search_audit
from capgate.store.database import Database
from capgate.text import quoted
from capgate.values.canonical import JsonObject
from capgate_cli.audit_formats import text_lines
from capgate_cli.client import ask_in_terminal, connect

_INDENT = "   "


def _heading(text: str) -> None:
    click.secho(text, bold=True)


async def tell_story(url: str, token: str, database: Database, *, accept: bool) -> None:
    def confirm(prompt: str) -> bool:
        Console().print(Padding.indent(Panel.fit(Text(prompt.replace("\n\n", "\n"))), len(_INDENT)))
        if accept:
            click.echo(f"{_INDENT}Accept, as Alice? yes (--yes)")
        return accept or ask_in_terminal(f"{_INDENT}Accept, as Alice?")

    click.echo("An agent helps Alice, of Acme's support desk. It gets no SQL, only what it is granted.\n")
    async with connect(url, token, confirm) as client:
        await _act(client)
    _heading("6. The audit has every try")
    async for entry in search_audit(database, AuditFilter()):
        first, *writes = text_lines(entry)
        click.echo("\n".join(_INDENT + line for line in (first.partition("  ")[2], *writes)))


async def _act(client: Client) -> None:
    async def call(tool: str, **tool_input: object) -> JsonObject:
        result: JsonObject = (await client.call_tool(f"capability.{tool}", tool_input)).structured_content
        if result.get("retryable") or result.get("errorCode") == "INTERNAL_ERROR":
            raise CapgateError(f"the demo's server failed: {result['message']}")
        return result

    query = "change delivery address"
    _heading(f"1. It searches for {quoted(query)}")
    found = (await call("search", query=query))["items"][0]
    code = found["capabilityCode"]
    click.echo(f"{_INDENT}{code}: {found['description']}")

    _heading("2. It asks what it may send")
    click.echo(_INDENT + ", ".join((await call("describe", capabilityCode=code))["allowedFields"]))

    async def move(order: str, key: str) -> str:
        arguments = {"street": "Bryggen 12", "city": "Bergen"}
        result = await call("invoke", capabilityCode=code, recordId=order, idempotencyKey=key, arguments=arguments)
        if "errorCode" in result:
            return f"{click.style(result['errorCode'], fg='yellow')}: {result['message']}"
        detail = (
            "the stored result, with no prompt and no write" if result["idempotentHit"] else quoted(result["record"])
        )
        return f"{click.style(result['status'], fg='green')}: {detail}"

    key = str(uuid4())
    _heading("3. It moves order 1001. Nothing is written until Alice accepts")
    click.echo(_INDENT + await move("1001", key))
    _heading("4. It sends the same request again, as after a lost response")
    click.echo(_INDENT + await move("1001", key))
    _heading("5. It tries a shipped order, then another tenant's")
    for order in ("1002", "2001"):
        click.echo(_INDENT + await move(order, str(uuid4())))
