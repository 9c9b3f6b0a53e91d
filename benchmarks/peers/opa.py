"""OPA on the workload, by its own `opa bench`: time inside the engine, with no parsing and no transport."""

import json
import statistics
from pathlib import Path
from typing import Any

from benchmarks import workload
from benchmarks.peers import install
from benchmarks.processes import run
from benchmarks.report import expect
from benchmarks.workload import FIELDS, MIX, TENANT, Request, Timing

# The equalities let OPA's rule index go straight to one rule.
_RULE = """
allow if {{
    input.code == "{0.code}"
    input.client == "{0.client}"
    input.tenant == "{tenant}"
    input.roles["{0.role}"]
    input.amount <= {0.limit}
    every name in input.fields {{ name in {{{fields}}} }}
}}"""
_LISTING = f"""package bench
permitted := [code |
    input.tenant == "{TENANT}"
    some role, _ in input.roles
    some code in data.codes[input.client][role]
]"""


def _input(request: Request) -> dict[str, Any]:
    facts = {"code": request.code, "client": request.client, "amount": request.amount, "fields": request.fields}
    return facts | {"tenant": request.user.tenant, "roles": dict.fromkeys(request.user.roles, True)}


def _evaluate(sources: Path, query: str, given: object) -> Any:
    output = run(install.opa(), "eval", "-d", sources, "--stdin-input", "-f", "raw", query, input=json.dumps(given))
    return json.loads(output)


def _seconds(sources: Path, query: str, given: object) -> float:
    options = ["--stdin-input", "-f", "json", "--optimize-store-for-read-speed"]
    # With more threads a query is no faster, and the untimed pauses between queries take several times as long.
    command = ["env", "GOMAXPROCS=1", install.opa(), "bench"]
    output = run(*command, "-d", sources, *options, query, input=json.dumps(given))
    return float(json.loads(output)["Extra"]["histogram_timer_rego_query_eval_ns_median"]) / 1e9


def _decision(size: int, folder: Path) -> float:
    """`opa bench` repeats one input, so it runs once for each kind of request, weighted as in the mix."""
    fields = json.dumps(FIELDS)[1:-1]
    rules = "".join(_RULE.format(each, tenant=TENANT, fields=fields) for each in workload.capabilities(size))
    sources = folder / "rules.rego"
    sources.write_text(f"package bench\ndefault allow := false\n{rules}")
    asked = workload.requests(size)
    query = "[verdict | some each in input; verdict := data.bench.allow with input as each]"
    expect("verdicts", _evaluate(sources, query, list(map(_input, asked))), workload.verdicts(asked))
    samples = {request.kind: request for request in asked}
    seconds = {kind: _seconds(sources, "data.bench.allow", _input(request)) for kind, request in samples.items()}
    return statistics.mean(seconds[kind] for kind in MIX)


def _listing(size: int, folder: Path) -> float:
    """Driven by data that is keyed by client and role, as OPA's guide to performance advises."""
    codes: dict[str, dict[str, list[str]]] = {}
    for each in workload.capabilities(size):
        codes.setdefault(each.client, {}).setdefault(each.role, []).append(each.code)
    folder.mkdir()
    (folder / "data.json").write_text(json.dumps({"codes": codes}))
    (folder / "listing.rego").write_text(_LISTING)
    user, client = workload.listers(size)[0]
    given = _input(Request("", user, client, "", 0, []))
    expect("list", sorted(_evaluate(folder, "data.bench.permitted", given)), workload.permitted(size, user, client))
    return _seconds(folder, "data.bench.permitted", given)


def measure(size: int, folder: Path) -> Timing:
    return Timing(_decision(size, folder), _listing(size, folder / "listing"))
