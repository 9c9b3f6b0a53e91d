"""`capgate compile` as a whole process, beside Cerbos loading as many policies."""

import capgate
from benchmarks.bench import Bench, catalogue, engine_timing
from benchmarks.report import expect

LINEAR = 1.5
"""How much more a capability may cost in the largest catalogue than in the next, and still count as linear."""


def run(bench: Bench) -> None:
    report, sizes, seconds = bench.report, bench.scale.capabilities, {}
    for size in sizes:
        project = catalogue(bench, size)
        expect("capabilities compiled", len(capgate.load_snapshot(project.snapshot).content.capabilities), size)
        seconds[size] = project.compile_seconds
        ours = report.figure(f"compile, {size:,} capabilities", "capgate", seconds[size], "s")
    if len(sizes) > 2:
        # The smallest size stands for the cost of starting the process.
        middle, large = ((seconds[size] - seconds[sizes[0]]) / size for size in sizes[-2:])
        report.at_most("compile, time a capability: largest over middle", large / middle, LINEAR, "×")
    with report.attempt(f"{ours.work}, Cerbos"):
        load = engine_timing(bench, "Cerbos", size).load
        assert load is not None
        report.compare(ours.work, ours, report.figure(ours.work, "Cerbos", load, "s"), 5)
