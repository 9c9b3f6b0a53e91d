"""One decision, and everything that a caller may use, beside four policy engines."""

import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial

import capgate
from benchmarks import workload
from benchmarks.bench import Bench, catalogue, engine_timing

ENGINES = ("OPA", "Cedar", "Casbin", "Cerbos")
ROUNDS = 15
FLAT = 1.5
"""How much slower the largest catalogue may be than the smallest, and still count as flat."""


def _caller(snapshot: capgate.Snapshot, user: workload.User, client: str) -> capgate.Caller:
    return capgate.resolve_caller(snapshot, capgate.Identity(client=client, user=user.name))


def _decision_seconds(snapshot: capgate.Snapshot, size: int, *, resolved: bool = True) -> float:
    asked, decide, now = workload.requests(size), capgate.decide, datetime.now(UTC)
    callers = {
        (user, client): _caller(snapshot, user, client) if resolved else capgate.Identity(client=client, user=user.name)
        for user, client in {(each.user, each.client) for each in asked}
    }
    prepared = [
        (callers[each.user, each.client], each.code, dict.fromkeys(each.fields, "text") | {"amount": each.amount})
        for each in asked
    ]

    def decide_all() -> list[bool]:
        return [decide(snapshot, caller, code, arguments=sent, now=now).allowed for caller, code, sent in prepared]

    return workload.checked_seconds("verdicts", decide_all, workload.verdicts(asked), ROUNDS) / len(asked)


def _listing_seconds(snapshot: capgate.Snapshot, size: int) -> float:
    callers = {key: _caller(snapshot, *key) for key in workload.listers(size)}
    return workload.listing_seconds(size, lambda *key: capgate.permitted(snapshot, callers[key]), ROUNDS)


def _compare(bench: Bench, work: str, size: int, measure: str, goal: float, ours: Callable[[], float]) -> float:
    """Returns capgate's time. The target is set against the fastest engine."""
    report, theirs = bench.report, []
    for engine in ENGINES:
        with report.attempt(f"{work}, {engine}"):
            theirs.append(report.figure(work, engine, getattr(engine_timing(bench, engine, size), measure) * 1e6, "µs"))
    own = report.figure(work, "capgate", ours() * 1e6, "µs")
    if theirs:
        report.compare(work, own, min(theirs, key=lambda figure: figure.value), goal)
    return own.value


def run(bench: Bench) -> None:
    times = []
    for size in bench.scale.capabilities:
        snapshot = capgate.load_snapshot(catalogue(bench, size).snapshot)
        work = f"One decision, {size:,} capabilities"
        times.append(_compare(bench, work, size, "decision", 3, partial(_decision_seconds, snapshot, size)))
    from_identity = _decision_seconds(snapshot, size, resolved=False) * 1e6
    bench.report.figure(f"One decision from a bare Identity, {size:,} capabilities", "capgate", from_identity, "µs")
    bench.report.at_most("One decision, largest catalogue over smallest", times[-1] / times[0], FLAT, "×")
    work = f"Everything a caller may use, of {size:,}"
    with bench.report.attempt(work):
        _compare(bench, work, size, "listing", 10, partial(_listing_seconds, snapshot, size))
        fresh = capgate.load_snapshot(catalogue(bench, size).snapshot)
        caller, started = _caller(fresh, *workload.listers(size)[0]), time.perf_counter()
        capgate.permitted(fresh, caller)
        bench.report.figure(f"{work}: the first time", "capgate", (time.perf_counter() - started) * 1e3, "ms")
