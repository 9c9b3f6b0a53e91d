"""`python -m benchmarks [NAME...] [--quick]`"""

import argparse
import os
import platform
import sqlite3
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks import chart
from benchmarks.bench import FULL, QUICK, Bench
from benchmarks.parts import authentication, commands, compiling, decisions, reads, retail, rows, startup, writes
from benchmarks.processes import BUILD, REPOSITORY
from benchmarks.report import Report

PARTS = {
    "decisions": decisions.run,
    "writes": writes.run,
    "postgresql": writes.run_on_postgres,
    "reads": reads.run,
    "compile": compiling.run,
    "startup": startup.run,
    "rows": rows.run,
    "retail": retail.run,
    "authentication": authentication.run,
    "commands": commands.run,
}


def _setting(*, quick: bool) -> dict[str, str]:
    processor = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    return {
        "run": "quick" if quick else "full",
        "machine": f"{len(os.sched_getaffinity(0))} cores, {processor or platform.machine()}",
        "load average at the start": f"{os.getloadavg()[0]:.1f}",
        "Python": platform.python_version(),
        "SQLite": sqlite3.sqlite_version,
        "capgate": version("capgate"),
    }


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Time capgate beside its peers.")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(PARTS)}; all of them by default")
    parser.add_argument("--quick", action="store_true", help="small sizes and short rounds, to see that it works")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in PARTS]:
        parser.error(f"there is no part {unknown[0]!r}; choose from {', '.join(PARTS)}")

    report, started = Report(_setting(quick=options.quick)), time.monotonic()
    BUILD.mkdir(exist_ok=True)
    # Not in /tmp, which may be in memory and so make every sync free.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as scratch:
        bench = Bench(QUICK if options.quick else FULL, Path(scratch), report)
        for name in options.names or PARTS:
            print(f"[{time.monotonic() - started:.0f} s] {name}", file=sys.stderr, flush=True)
            with report.attempt(name):
                PARTS[name](bench)
    report.print_summary()

    # Only a whole run replaces the published chart.
    whole = not options.names and not options.quick
    results = BUILD / ("bench.json" if whole else "bench-partial.json")
    picture = REPOSITORY / "docs/performance.svg" if whole else BUILD / "bench-partial.svg"
    report.save(results)
    picture.write_text(chart.draw(report), encoding="utf-8")
    print(f"[{time.monotonic() - started:.0f} s] Wrote {results} and {picture}", file=sys.stderr)
    return 1 if report.failed else 0


if __name__ == "__main__":
    sys.exit(main())
