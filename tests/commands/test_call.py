import asyncio
import json
import signal
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from support.processes import started
from support.projects import cli
from support.servers import serve
from support.shops import city, command, shop_snapshot
from support.wire import eventually, move

pytestmark = pytest.mark.anyio


@pytest.fixture
async def server(shop_database, monkeypatch):
    async with serve(shop_snapshot(), shop_database) as server:
        monkeypatch.setenv("CAPGATE_URL", server.url)
        monkeypatch.setenv("CAPGATE_TOKEN", await server.token("support-agent", "alice"))
        yield server


@pytest.mark.parametrize("tool", ["ping", "capability.ping", "capability_ping"])
async def test_the_result_is_json_on_standard_output(server, tool):
    result = await command("call", tool)
    assert (result.exit_code, json.loads(result.stdout)["status"], result.stderr) == (0, "OK", "")


@pytest.mark.parametrize(
    ("typed", "status", "now_in"), [("y\n", 0, "Bergen"), ("no\n", 1, "Oslo"), ("\n", 1, "Oslo"), ("", 1, "Oslo")]
)
async def test_only_a_typed_yes_writes(server, shop_database, typed, status, now_in):
    result = await command("call", "invoke", json.dumps(move()), stdin=typed)
    assert (result.exit_code, city(shop_database)) == (status, now_in)
    assert json.loads(result.stdout).get("errorCode") == ("CONFIRMATION_DECLINED" if status else None)
    assert "Fingerprint" in result.stderr


async def test_ctrl_c_at_the_prompt_ends_it_and_writes_nothing(server, shop_database):
    with started("call", "invoke", json.dumps(move())) as running:

        async def asked():
            return "[y/N]" in running.errors

        await eventually(asked)
        running.process.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(running.wait) == 1
        assert running.errors.endswith("Aborted!\n")
    assert city(shop_database) == "Oslo"


async def test_a_refusal_says_what_is_wrong(server):
    narrow = await server.token("support-agent", "alice", scopes=("capability:read",))
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for arguments, complaint in [
            (["ping", "--token", "wrong"], "HTTP 401: The token is missing, unknown, expired or revoked."),
            (["search", "--token", narrow], "capability:discover"),
            (["ping", "--url", server.url.removesuffix("/mcp")], "HTTP 404: The MCP endpoint is /mcp."),
            (["ping", "--url", server.url.replace("/mcp", "/healthz")], "not an MCP server"),
            (["ping", "--url", server.url.replace("http:", "https:")], "cannot reach the server"),
            (["ping", "--url", f"http://127.0.0.1:{unused.getsockname()[1]}/mcp"], "is `capgate serve` running"),
            (["delete"], "Unknown tool `capability.delete`"),
        ]:
            result = await command("call", *arguments)
            assert (result.exit_code, result.stdout) == (1, "")
            assert complaint in result.stderr


def test_a_web_page_is_not_taken_for_a_server():
    class Page(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/html\r\n\r\n<p>Welcome")

    with HTTPServer(("127.0.0.1", 0), Page) as site:
        threading.Thread(target=site.serve_forever, args=[0.01]).start()
        try:
            result = cli("call", "ping", "--token", "t", "--url", f"http://127.0.0.1:{site.server_port}/")
        finally:
            site.shutdown()
    assert (result.exit_code, "not an MCP server" in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["{"], "not valid JSON"),
        (['{"arguments": {"note": NaN}}'], "not valid JSON"),
        (['{"query": "\\ud800"}'], "not valid JSON"),
        (["[]"], "expected a JSON object"),
        (["--url", "localhost:8000"], "expected a URL"),
        (["--token", "two\nlines"], "expected a token"),
    ],
)
async def test_wrong_usage(server, arguments, complaint):
    result = await command("call", "search", *arguments)
    assert result.exit_code == 2
    assert complaint in result.stderr
