import json
import re

import pytest
from jsonschema import Draft202012Validator
from mcp.shared.exceptions import MCPError

from capgate.errors import ErrorCode
from support import REPOSITORY
from support.actors import Person
from support.servers import serve
from support.shops import city, shop_snapshot
from support.wire import move, refund

pytestmark = pytest.mark.anyio

FIND = {"capabilityCode": "shop.order.find"}
CHANGE = {"capabilityCode": "shop.order.change_address"}


async def names(agent):
    return [tool.name for tool in (await agent.client.list_tools()).tools]


def with_client_setting(shop, line):
    return shop.replace("manifests/clients.yaml", "grants:", f"{line}\ngrants:").snapshot()


async def test_the_tool_list(wire, snapshot):
    listing = (await wire.request("tools/list", {})).json()["result"]
    assert listing["cacheScope"] == "private"
    assert json.dumps(listing["tools"], indent=1, sort_keys=True) == snapshot


async def test_results_and_errors_fit_the_output_schemas(server, token, era):
    calls = {
        "ping": [{}],
        "search": [{}, {"limit": 1}, {"query": "address"}],
        "describe": [FIND, CHANGE],
        "read": [FIND, FIND | {"limit": 1}, FIND | {"recordId": "1001"}],
        "invoke": [move(), refund("1.00")],
    }
    async with server.connect(token, Person(), era) as agent:
        for tool in (await agent.client.list_tools()).tools:
            verb = tool.name.removeprefix("capability.")
            Draft202012Validator.check_schema(tool.output_schema)
            for tool_input in calls[verb]:
                Draft202012Validator(tool.input_schema).validate(tool_input)
                result, error = await agent(verb, **tool_input), await agent(verb, **tool_input, extra=1)
                assert "errorCode" not in result
                assert (error["errorCode"], error["field"]) == ("INVALID_ARGUMENT", "extra")
                for each in (result, error):
                    Draft202012Validator(tool.output_schema).validate(each)


async def test_an_unknown_tool_is_a_protocol_error(server, token, era):
    async with server.connect(token, era=era) as agent:
        with pytest.raises(MCPError) as refusal:
            await agent("delete")
    assert refusal.value.code == -32602


async def test_a_client_can_have_underscored_names_and_call_either(shop, shop_database, era):
    async with (
        serve(with_client_setting(shop, "toolNames: underscored"), shop_database) as server,
        server.connect(await server.token("support-agent", "alice"), era=era) as agent,
    ):
        assert await names(agent) == [f"capability_{verb}" for verb in "ping search describe read invoke".split()]
        found = (await agent.client.call_tool("capability_search", {})).structured_content
        assert {item["tool"] for item in found["items"]} == {"capability_read", "capability_invoke"}
        assert (await agent("search"))["items"] == found["items"]


async def test_ping_only_offers_nothing_else_and_needs_no_business_table(sqlite, era):
    async with (
        serve(shop_snapshot(), sqlite, ping_only=True) as server,
        server.connect(await server.token("support-agent", "alice"), Person(), era) as agent,
    ):
        assert await names(agent) == ["capability.ping"]
        assert (await agent("ping"))["status"] == "OK"
        with pytest.raises(MCPError, match="Unknown tool"):
            await agent("invoke", **move())


async def test_null_survives_in_both_directions(shop, shop_database, era):
    shop.replace("manifests/objects.yaml", ", sensitive: true", "")
    shop.replace("manifests/clients.yaml", "[street, city]", "[street, city, phone]")
    shop.replace("manifests/actions.yaml", "returns: [id, street, city]", "returns: [id, phone]")
    (shop.root / "capgate.lock").unlink()
    async with (
        serve(shop.snapshot(), shop_database) as server,
        server.connect(await server.token("support-agent", "alice"), Person(), era) as agent,
    ):
        assert (await agent("invoke", **move(phone=None)))["record"] == {"id": 1001, "phone": None}


async def test_arguments_as_json_text_and_a_numeric_record_id_are_understood(server, token, era, shop_database):
    async with server.connect(token, Person(), era) as agent:
        result = await agent("invoke", **move(1001) | {"arguments": '{"city": "Tromsø"}'})
    assert (result["recordId"], city(shop_database)) == ("1001", "Tromsø")


async def test_a_field_outside_the_grant_looks_like_one_that_does_not_exist(server, token):
    async with server.connect(token, Person()) as agent:
        described = await agent("describe", **CHANGE)
        hidden, made_up = await agent("invoke", **move(phone="1")), await agent("invoke", **move(phonx="1"))
    assert "phone" not in json.dumps([described, made_up])
    assert hidden["errorCode"] == made_up["errorCode"] == "INVALID_ARGUMENT"
    assert hidden["message"].replace("phone", "phonx") == made_up["message"]


async def test_calls_per_minute_holds_back_one_user_but_not_an_answer(shop, shop_database, clock, era):
    async with (
        serve(with_client_setting(shop, "callsPerMinute: 2"), shop_database, clock) as server,
        server.connect(await server.token("support-agent", "alice"), Person(), era) as alice,
        server.connect(await server.token("support-agent", "gus"), era=era) as gus,
    ):
        await alice("search")
        assert (await alice("invoke", **move()))["status"] == "SUCCESS"
        refused = await alice("search")
        assert (refused["errorCode"], refused["retryable"]) == ("RATE_LIMITED", True)
        assert (await gus("search"))["items"]
        clock.advance(seconds=30)
        assert (await alice("search"))["items"]


def test_the_manual_explains_every_error_code():
    rows = [line for line in (REPOSITORY / "docs/tools.md").read_text(encoding="utf-8").splitlines() if line[:1] == "|"]
    assert set(ErrorCode) <= {code for row in rows for code in re.findall(r"`(\w+)`", row.split("|")[1])}
