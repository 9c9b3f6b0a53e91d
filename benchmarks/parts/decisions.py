"""One decision, and everything that a caller may use, beside four policy engines."""

from datetime import UTC, datetime

import capgate
from benchmarks import workload
from benchmarks.bench import Bench, catalogue, engine_timing
from benchmarks.report import Figure, Unavailable

ENGINES = ("OPA", "Cedar", "Casbin", "Cerbos")
ROUNDS = 15
FLAT = 1.5
"""How much slower the largest catalogue may be than the smallest, and still count as flat."""


def _caller(snapshot: capgate.Snapshot, user: workload.User, client: str) -> capgate.Caller:
    return capgate.resolve_caller(snapshot, capgate.Identity(client=client, user=user.name))


def _decision_seconds(snapshot: capgate.Snapshot, size: int) -> float:
    asked, decide, now = workload.requests(size), capgate.decide, datetime.now(UTC)
    callers = {key: _caller(snapshot, *key) for key in {(each.user, each.client) for each in asked}}
    prepared = [
        (callers[each.user, each.client], each.code, dict.fromkeys(each.fields, "text") | {"amount": each.amount})
        for each in asked
    ]

    def decide_all() -> list[bool]:
        return [decide(snapshot, caller, code, arguments=sent, now=now).allowed for caller, code, sent in prepared]

    return workload.checked_seconds("verdicts", decide_all, workload.verdicts(asked), ROUNDS) / len(asked)


def _listing_seconds(snapshot: capgate.Snapshot, size: int) -> float:
    if not hasattr(capgate, "permitted"):
        raise Unavailable("this capgate has no `permitted`")
    callers = {key: _caller(snapshot, *key) for key in workload.listers(size)}
    return workload.listing_seconds(size, lambda *key: capgate.permitted(snapshot, callers[key]), ROUNDS)


def _beside_peers(bench: Bench, ours: Figure, size: int, measure: str, goal: float) -> None:
    theirs = []
    for engine in ENGINES:
        with bench.report.attempt(f"{ours.work}, {engine}"):
            seconds = getattr(engine_timing(bench, engine, size), measure)
            theirs.append(bench.report.figure(ours.work, engine, seconds * 1e6, "µs"))
    if theirs:
        bench.report.compare(ours.work, ours, min(theirs, key=lambda figure: figure.value), goal)


def run(bench: Bench) -> None:
    report, ours = bench.report, []
    for size in bench.scale.capabilities:
        snapshot = capgate.load_snapshot(catalogue(bench, size).snapshot)
        work = f"One decision, {size:,} capabilities"
        ours.append(report.figure(work, "capgate", _decision_seconds(snapshot, size) * 1e6, "µs"))
        _beside_peers(bench, ours[-1], size, "decision", 3)
    report.at_most("One decision, largest catalogue over smallest", ours[-1].value / ours[0].value, FLAT, "×")
    work = f"Everything a caller may use, of {size:,}"
    with report.attempt(work):
        listing = report.figure(work, "capgate", _listing_seconds(snapshot, size) * 1e6, "µs")
        _beside_peers(bench, listing, size, "listing", 10)
