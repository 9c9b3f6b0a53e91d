import json
import shutil
import sys

import pytest

from support.clients import SCRIPTS, installed, node, run
from support.shops import city, outcomes
from support.wire import ACCEPT, DECLINE, move, refund


def program(language, major, folder):
    if language == "python":
        python = installed("python-sdk-1/bin/python") if major == 1 else sys.executable
        return python, SCRIPTS / f"python_sdk_{major}.py"
    # Node looks for packages beside the script.
    (folder / "node_modules").symlink_to(installed("node_modules"))
    return node(), shutil.copy(SCRIPTS / "typescript_sdk.mjs", folder)


@pytest.mark.anyio
@pytest.mark.parametrize("language", ["typescript", "python"])
@pytest.mark.parametrize(("major", "era"), [(1, "2025"), (2, "2025"), (2, "2026")])
async def test_an_sdk_confirms_declines_and_reads_an_error(endpoint, shop_database, tmp_path, language, major, era):
    url, token = endpoint
    accepted = move(city="Tromsø")
    calls = [
        {"name": "capability.invoke", "arguments": accepted, "reply": ACCEPT},
        {"name": "capability.invoke", "arguments": accepted},
        {"name": "capability.invoke", "arguments": move(city="Molde"), "reply": DECLINE},
        {"name": "capability.invoke", "arguments": refund("500.00")},
        {"name": "capability.read", "arguments": {"capabilityCode": "shop.order.find", "recordId": "1001"}},
        {"name": "capability.search", "arguments": {"limit": 1}},
        {"name": "capability.describe", "arguments": {"capabilityCode": "shop.order.refund"}},
        {"name": "capability.ping", "arguments": {}},
    ]
    job = {"url": url, "token": token, "major": major, "era": era, "calls": calls}
    finished = await run(*program(language, major, tmp_path), json.dumps(job))
    assert finished.returncode == 0, finished.stderr.decode()

    seen = json.loads(finished.stdout)
    assert seen["version"].startswith(era)
    assert set(seen["tools"]) == {call["name"] for call in calls}
    assert [result["isError"] for result in seen["results"]] == [False, False, True, True, False, False, False, False]
    written, repeated, declined, refused, found, *_ = (result["structuredContent"] for result in seen["results"])
    assert (written["idempotentHit"], repeated["idempotentHit"]) == (False, True)
    assert (declined["errorCode"], refused["errorCode"]) == ("CONFIRMATION_DECLINED", "POLICY_DENIED")
    first, second = seen["prompts"]
    assert "Tromsø" in first and "Molde" in second
    assert city(shop_database) == found["items"][0]["record"]["city"] == "Tromsø"
    assert outcomes(shop_database) == ["SUCCESS", "SUCCESS", "CONFIRMATION_DECLINED", "POLICY_DENIED", "SUCCESS"]
