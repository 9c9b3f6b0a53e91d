import json

import pytest

from support.clients import installed, node, run
from support.shops import city, outcomes
from support.wire import move

pytestmark = pytest.mark.anyio


@pytest.fixture(params=["legacy", "modern"])
def inspector(request, endpoint):
    url, token = endpoint
    command = [node(), installed("node_modules/.bin/mcp-inspector"), "--cli", url, "--stored-auth-only"]
    command += ["--protocol-era", request.param, "--header", f"Authorization: Bearer {token}"]
    return lambda *arguments: run(*command, *arguments)


async def test_the_inspector_finds_no_error_in_the_tool_schemas(inspector):
    listed = await inspector("--method", "tools/list", "--strict")
    assert listed.returncode == 0, listed.stderr.decode()
    assert len(json.loads(listed.stdout)["tools"]) == 5


async def test_the_inspector_reads_but_cannot_write_without_a_form(inspector, shop_database):
    call = ("--method", "tools/call", "--tool-name")
    typed = ("capabilityCode=shop.order.find", 'arguments={"status": "open"}', "limit=1")
    found = await inspector(*call, "capability.read", "--tool-arg", *typed)
    assert found.returncode == 0, found.stderr.decode()
    assert [item["recordId"] for item in json.loads(found.stdout)["structuredContent"]["items"]] == ["1003"]

    refused = await inspector(*call, "capability.invoke", "--tool-args-json", json.dumps(move()))
    assert refused.returncode != 0 and b"cannot show a form" in refused.stdout + refused.stderr
    assert (city(shop_database), outcomes(shop_database)) == ("Oslo", ["SUCCESS", "CONFIRMATION_REQUIRED"])
