import asyncio
import json
import signal
import socket
import sys

import httpx2
import pytest

from support.processes import started
from support.projects import cli
from support.shops import issue, outcomes, shop_snapshot
from support.wire import content, eventually, get, refund, wired

# The command, but an answer to a prompt reports itself and waits for a line, before its commit and again after it.
PAUSING = """
import asyncio, sys
from capgate.runtime.service import Service
from capgate_cli.main import main

async def pause(stage):
    print(stage, flush=True)
    await asyncio.to_thread(sys.stdin.readline)

async def answer(*arguments, real=Service.answer, **options):
    await pause("accepted")
    result = await real(*arguments, **options)
    await pause("committed")
    return result

Service.answer = answer
main()
"""


@pytest.fixture
def token(shop_database, monkeypatch):
    """Of a migrated shop, whose snapshot is in the default place."""
    shop_snapshot().write("build/snapshot.json")
    monkeypatch.setenv("CAPGATE_DATABASE", shop_database.url)
    monkeypatch.setenv("CAPGATE_PORT", "0")
    assert cli("migrate").exit_code == 0
    return issue(shop_database)


def go_on(running, lines):
    running.process.stdin.write("\n" * lines)
    running.process.stdin.flush()


@pytest.mark.anyio
async def test_a_server_reloads_logs_json_and_imports_no_compiler(token, shop, tmp_path):
    changed = shop.replace("manifests/people.yaml", "name: gus", "name: gil").snapshot()
    listing = "import atexit, sys; atexit.register(lambda: print('modules', *sys.modules))"
    listing += "; from capgate_cli.main import main; main()"
    with started("-C", tmp_path, "serve", program=[sys.executable, "-c", listing]) as running:
        async with wired(running.url(), token) as wire:

            async def reloaded():
                return (await get(wire.url, "/readyz")).json()["snapshot"] == changed.digest

            changed.write(tmp_path / "build/snapshot.json")
            await eventually(reloaded)
            request = refund("10.00")
            assert content(await wire.call("search", {"query": "refund"}))["items"]
            assert (await wire.answer(request, await wire.prompt(request)))["status"] == "SUCCESS"
        running.process.send_signal(signal.SIGINT)
        modules = set(running.line_with("modules").split())
        assert running.wait() == 0
        events = [json.loads(line)["event"] for line in running.errors.splitlines()]
    assert events == ["serving", "snapshot_loaded", "stopping"]
    assert "mcp" in modules
    assert not modules & {"yaml", "lark", "celpy", "capgate.compiler"}


@pytest.mark.anyio
async def test_a_retry_after_a_crash_just_past_the_commit_gets_the_first_result(token, shop_database):
    request = refund("10.00")
    with started("serve", program=[sys.executable, "-c", PAUSING]) as doomed, started("serve") as next_one:
        async with wired(doomed.url(), token) as wire:
            accepting = asyncio.create_task(wire.answer(request, await wire.prompt(request)))
            go_on(doomed, 1)
            await asyncio.to_thread(doomed.line_with, "committed")
            doomed.process.kill()
            with pytest.raises(httpx2.TransportError):
                await accepting
            retried = content(await wire.using(url=next_one.url()).call("invoke", request))
    assert retried["idempotentHit"]
    assert retried["created"][0]["record"] == {"id": shop_database.value("SELECT id FROM refunds"), "amount": "10.00"}


@pytest.mark.anyio
async def test_a_stop_finishes_and_answers_an_accepted_call(token, shop_database):
    request = refund("10.00")
    with started("serve", program=[sys.executable, "-c", PAUSING]) as running:
        async with wired(running.url(), token) as wire:

            async def closed():
                try:
                    await get(wire.url, "/healthz")
                except httpx2.TransportError:
                    return True

            accepting = asyncio.create_task(wire.answer(request, await wire.prompt(request)))
            await asyncio.to_thread(running.line_with, "accepted")
            running.process.terminate()
            await eventually(closed)
            go_on(running, 2)
            assert (await accepting)["status"] == "SUCCESS"
        assert running.wait() == 0
    assert outcomes(shop_database) == ["SUCCESS"]


@pytest.fixture
def refusal(token, monkeypatch):
    monkeypatch.setattr("capgate_cli.commands.serve.log_to_stderr", lambda: None)  # Leave pytest's logging alone.

    def refusal(*arguments, status=1):
        result = cli("serve", *arguments)
        assert (result.exit_code, result.stdout) == (status, "")
        return result.stderr

    return refusal


def test_a_missing_or_corrupt_snapshot_stops_the_start(refusal, tmp_path):
    assert "capgate compile" in refusal("--snapshot", "missing.json")
    (tmp_path / "cut.json").write_bytes(shop_snapshot().to_bytes()[:500])
    assert "cut.json is not a whole snapshot" in refusal("--snapshot", "cut.json")


def test_a_missing_unmigrated_or_drifted_database_stops_the_start(refusal, shop_database, tmp_path):
    assert "no such file" in refusal("--database", "sqlite:///missing.db")
    (tmp_path / "empty.db").touch()
    assert "capgate migrate" in refusal("--database", "sqlite:///empty.db")
    shop_database.run("ALTER TABLE orders RENAME COLUMN city TO town")
    assert "no column `city`" in refusal()


def test_a_port_in_use_stops_the_start(refusal):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on 127.0.0.1:{port}: Address already in use" in refusal("--port", port)


def test_a_short_secret_stops_the_start_and_is_not_shown(refusal, monkeypatch):
    monkeypatch.setenv("CAPGATE_SECRET", "hunter2")
    message = refusal()
    assert "CAPGATE_SECRET" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--host", ""], "expected an address"),
        (["--public-url", "hub.example.com"], "expected a URL"),
        (["--public-url", "https://hub.example.com:port/mcp"], "--public-url"),
        (["--dev", "--host", "0.0.0.0"], "loopback"),
        (["--dev", "--public-url", "https://hub.example.com/mcp"], "cannot have a --public-url"),
        (["--dev", "--snapshot", "build/snapshot.json"], "takes no --snapshot"),
    ],
)
def test_wrong_usage_is_refused(refusal, arguments, complaint):
    # Without a database, a guard that failed could still start nothing.
    assert complaint in refusal(*arguments, "--database", "sqlite:///missing.db", status=2)


def test_no_variable_switches_on_drafts(refusal, monkeypatch):
    monkeypatch.setenv("CAPGATE_DEV", "1")
    assert "cannot read the snapshot" in refusal("--snapshot", "missing.json")


def test_dev_does_not_start_on_a_project_with_errors(refusal, shop, monkeypatch):
    monkeypatch.chdir(shop.replace("policies/orders.yaml", "args.amount", "args.amuont").root)
    assert "policies/orders.yaml:" in refusal("--dev")


@pytest.mark.anyio
async def test_dev_serves_drafts_follows_saves_and_keeps_the_last_good_tree(token, shop):
    (shop.root / "capgate.lock").unlink()
    with started("-C", shop.root, "serve", "--dev") as running:
        async with wired(running.url(), token) as wire:

            async def title():
                return content(await wire.call("describe", {"capabilityCode": "shop.order.find"}))["title"]

            async def stale():
                return (await get(wire.url, "/readyz")).json()["status"] == "stale"

            async def retitled():
                return await title() == "Look for orders"

            assert await title() == "Find orders"
            shop.write("kind: Role\nname: new\npermisions: []", "manifests/more/new.yaml")
            await eventually(stale)
            assert "manifests/more/new.yaml:4" in running.errors
            shop.replace("manifests/reads.yaml", "Find orders", "Look for orders")
            assert await title() == "Find orders"
            (shop.root / "manifests/more/new.yaml").unlink()
            await eventually(retitled)
            assert not await stale()
