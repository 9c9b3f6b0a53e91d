import json
from itertools import takewhile
from pathlib import Path

import pytest

from support.processes import started
from support.projects import cli


@pytest.mark.parametrize(("arguments", "typed"), [(["--yes"], ""), ([], "yes\n")])
def test_an_accepted_story_writes_once(arguments, typed):
    result = cli("demo", *arguments, stdin=typed)
    assert result.exit_code == 0
    for text in ("with no prompt and no write", "PRECONDITION_FAILED", "RECORD_NOT_FOUND"):
        assert text in result.stdout
    assert result.stdout.count("Fingerprint") == result.stdout.count("update shop/order") == 1


@pytest.mark.parametrize("typed", ["n\nn\n", ""])
def test_a_declined_story_writes_nothing(typed):
    result = cli("demo", stdin=typed)
    assert result.exit_code == 0
    assert "CONFIRMATION_DECLINED" in result.stdout
    assert "SUCCESS" not in result.stdout


def test_serve_keeps_the_shop_running_and_removes_it_on_a_stop():
    with started("demo", "--yes", "--serve") as running:
        running.line_with("this configuration")
        lines = "".join(takewhile(lambda line: line != "}\n", running.process.stdout))
        host = json.loads(lines + "}")["mcpServers"]["capgate"]
        database = running.line_with("capgate audit").split()[-1]
        token = host["headers"]["Authorization"].removeprefix("Bearer ")

        found = cli("call", "read", '{"capabilityCode": "shop.order.find"}', "--url", host["url"], "--token", token)
        assert "Bergen" in found.stdout
        assert "shop.order.find" in cli("audit", "--database", database).stdout
        running.process.terminate()
        assert (running.wait(), running.errors) == (0, "")
    assert not Path(database.removeprefix("sqlite:///")).parent.exists()
