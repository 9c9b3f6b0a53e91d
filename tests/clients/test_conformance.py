"""The official MCP conformance scenarios that apply to a server with tools of its own."""

import json

import pytest

from support.clients import SCRIPTS, installed, node, run
from support.processes import started
from support.wire import MODERN

SCENARIOS = {
    "2025-06-18": ["server-initialize", "ping", "server-session-lifecycle", "tools-list"],
    "2025-11-25": [
        "server-initialize",
        "ping",
        "server-session-lifecycle",
        "tools-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
    ],
    MODERN: [
        "tools-list",
        "server-sse-multiple-streams",
        "dns-rebinding-protection",
        "http-header-validation",
        "server-stateless",
        "caching",
    ],
}
NOT_APPLICABLE = {
    # These call the suite's own test tools.
    "server-stateless": {
        "sep-2575-server-rejects-undeclared-capability",
        "sep-2575-missing-capability-http-400",
        "sep-2575-http-server-no-independent-requests-on-stream",
        "sep-2575-server-no-log-without-loglevel",
    },
    # These list prompts and resources, which capgate does not offer.
    "caching": {
        "sep-2549-prompts-list-caching-hints",
        "sep-2549-resources-list-caching-hints",
        "sep-2549-resources-templates-list-caching-hints",
    },
}


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("version", "scenario"), [(version, name) for version in SCENARIOS for name in SCENARIOS[version]]
)
async def test_the_server_conforms(endpoint, tmp_path, version, scenario):
    suite = installed("node_modules/.bin/conformance")
    with started(SCRIPTS / "proxy.mjs", *endpoint, program=[node()]) as proxy:  # The suite sends no token.
        choice = ("--scenario", scenario, "--spec-version", version)
        finished = await run(node(), suite, "server", "--url", proxy.url(), *choice, "--output-dir", "results")
    reports = list(tmp_path.glob("results/*/checks.json"))
    assert len(reports) == 1, finished.stdout + finished.stderr
    checks = json.loads(reports[0].read_text(encoding="utf-8"))
    failed = {check["id"]: check.get("errorMessage") for check in checks if check["status"] in ("FAILURE", "WARNING")}
    assert failed.keys() == NOT_APPLICABLE.get(scenario, set()), failed
    assert any(check["status"] == "SUCCESS" for check in checks)
