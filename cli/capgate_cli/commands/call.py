import json

import click

from capgate.values.canonical import JsonObject
from capgate_cli import options
from capgate_cli.client import ask_in_terminal, connect
from capgate_cli.output import echo_json
from capgate_cli.running import run


def json_object(text: str) -> JsonObject:
    try:
        value = json.loads(text)
        # The SDK would send NaN as null, and cannot send half a character.
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    if not isinstance(value, dict):
        raise ValueError("expected a JSON object")
    return value


def bearer_token(text: str) -> str:
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("expected a token from `capgate token issue`")
    return token


@click.command("call")
@click.argument("tool")
@click.argument("tool_input", metavar="[INPUT]", type=json_object, default="{}")
@click.option(
    "--url",
    type=options.http_url,
    envvar="CAPGATE_URL",
    show_envvar=True,
    default="http://127.0.0.1:8000/mcp",
    show_default=True,
)
@click.option("--token", envvar="CAPGATE_TOKEN", show_envvar=True, required=True, type=bearer_token)
def command(tool: str, tool_input: JsonObject, url: str, token: str) -> None:
    """Call one tool, ask you to confirm if it writes, and print the result as JSON.

    TOOL is ping, search, describe, read or invoke, with or without `capability.` before it. INPUT is a JSON object:

    \b
      capgate call search '{"query": "change address"}'
    """

    def confirm(prompt: str) -> bool:
        return ask_in_terminal(f"{prompt}\n\nApply this change?")

    async def call() -> bool:
        async with connect(url, token, confirm) as client:
            result = await client.call_tool(tool if tool.startswith("capability") else f"capability.{tool}", tool_input)
        echo_json(result.structured_content)
        return not result.is_error

    if not run(call()):
        raise click.exceptions.Exit(1)
