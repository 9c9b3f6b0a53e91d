"""The same markers, in what commands print and in the logs of a program that embeds the engine."""

import logging
import socket
from traceback import format_exception

import pytest

import capgate
from support.actors import Person
from support.leaks import KEY, ROW, TOKEN, UNRETURNED, VALUE, leaks, marked_office
from support.offices import ALICE, refused
from support.orders import EDIT, FIND
from support.processes import started
from support.projects import cli
from support.servers import serve
from support.shops import command, shop_snapshot

COMMANDS = [
    "migrate",
    "lint",
    "lint --format json",
    "token issue --client desk --user alice",
    "token list",
    "revoke user bob",
    "revoke list",
    "restore user bob",
    "audit",
    "prune --before 2020-01-01",
    f"explain {FIND} --user alice --client desk --record 1",
]


def test_no_command_prints_the_database_password(server_database, tmp_path, monkeypatch):
    snapshot, url = marked_office(tmp_path / "office", server_database)
    snapshot.write(tmp_path / "office/build/snapshot.json")
    assert cli("-C", tmp_path / "office", "publish", "--allow-widen").exit_code == 0
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        broken = [
            url.replace("zqxword", "zqxwordy"),
            url.replace(f":{server_database.server.port}/", f":{not_listening.getsockname()[1]}/"),
            f"{url}_missing",
            f"{url}?sslmode=nonsense",
            f"{url}?passwd=zqxpass&nonsense=zqxpass",
            url.replace("%40", "@"),
            url.replace("://", "x://"),
            url.replace("://", ":"),
        ]
        for each in (url, *broken):
            runs = [("-C", tmp_path / "office", *line.split()) for line in COMMANDS]
            runs.append(("-C", tmp_path / f"new{len(list(tmp_path.iterdir()))}", "init"))
            runs[-1][1].mkdir()
            for arguments in runs:
                result = cli(*arguments, "--database", each)
                assert (result.exit_code == 0) == (each == url), (arguments, each, result.output)
                assert leaks(result.output) == [], (arguments, each)
    written = "".join(path.read_text(encoding="utf-8") for path in tmp_path.glob("new*/**/*") if path.is_file())
    assert "orders" in written and leaks(written) == []

    monkeypatch.setenv("CAPGATE_DATABASE", broken[0])
    assert leaks("".join(cli(*line.split()[:1], "--help").output for line in [*COMMANDS, "serve"])) == []
    with started("-C", tmp_path / "office", "serve", "--port", 0) as running:
        assert running.wait() == 1
        assert "cannot connect" in running.errors and leaks(running.errors + running.process.stdout.read()) == []


@pytest.mark.anyio
async def test_the_terminal_client_does_not_print_a_bad_token(shop_database):
    async with serve(shop_snapshot(), shop_database) as server:
        for token in (TOKEN, f"{TOKEN}\n{TOKEN}", f"{TOKEN}é", f"Bearer {TOKEN}"):
            result = await command("call", "ping", "--url", server.url, "--token", token)
            assert result.exit_code != 0 and "token" in result.output
            assert leaks(result.output) == []


@pytest.mark.anyio
async def test_a_program_that_logs_everything_gets_no_marker_from_the_engine(database, tmp_path, caplog):
    snapshot, url = marked_office(tmp_path / "office", database)
    caplog.set_level(logging.DEBUG)
    await capgate.migrate(url)
    async with capgate.open_gateway(snapshot, url) as gateway:

        async def edit(key, **arguments):
            await gateway.invoke(ALICE, EDIT, arguments, record_id=1, idempotency_key=KEY + key, confirm=Person())

        for _ in ("write", "replay"):
            await edit("1", city=VALUE, phone=UNRETURNED)
        await gateway.read(ALICE, FIND, {"city": ROW})
        with refused("CONSTRAINT_VIOLATION") as caught:
            await edit("2", phone=f"{ROW}3")
    assert "call_refused" in caplog.text
    assert leaks(caplog.text + repr([getattr(record, "fields", None) for record in caplog.records])) == []
    assert leaks("".join(format_exception(caught.value))) == []
