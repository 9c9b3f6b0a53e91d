"""A pytest plugin that runs the tests once to learn which checks each meets, and then without each check in turn.

Only a test that meets a check can notice its removal, so only those run. Each run is a fork of the process that has
collected the tests, which saves importing everything again.
"""

import json
import os
import signal
import time
import traceback
from pathlib import Path

from support import check_switches as switches

SECONDS_FOR_A_TEST = 120


def pytest_addoption(parser):
    parser.addoption("--removals", type=Path, help="a JSON list of check numbers, which is replaced by the findings")


def _passes(item):
    signal.alarm(SECONDS_FOR_A_TEST)  # Without its check, a loop may never end.
    failed_before = item.session.testsfailed
    item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    return item.session.testsfailed == failed_before


def _forked(notes, work):
    """The last thing that `work` yields, even if its process is then ended by the alarm."""
    notes.unlink(missing_ok=True)
    if (child := os.fork()) == 0:
        try:
            for value in work:
                notes.write_text(json.dumps(value))
        except BaseException:
            notes.write_text(traceback.format_exc())
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert not notes.read_text().startswith("Traceback"), notes.read_text()
    return json.loads(notes.read_text())


def _survey(items):
    runs = []
    for item in items:
        switches.fired.clear()
        switches.reached.clear()
        started, passed = time.monotonic(), _passes(item)
        met = {"fired": list(switches.fired), "reached": list(switches.reached)}
        runs.append({"passed": passed, "seconds": time.monotonic() - started, **met})
    yield runs


def _first_to_fail(number, items):
    switches.removed = number
    for item in items:
        yield item.nodeid
        if not _passes(item):
            return
    yield None


def pytest_runtestloop(session):
    assert not session.testsfailed, "some tests could not be collected"
    path = session.config.getoption("removals")
    notes = path.with_name("notes.json")
    runs = sorted(
        zip(session.items, _forked(notes, _survey(session.items)), strict=True), key=lambda r: r[1]["seconds"]
    )
    caught_by = {}
    for number in json.loads(path.read_text()):
        meeting = [item for how in ("fired", "reached") for item, run in runs if run["passed"] and number in run[how]]
        caught_by[number] = _forked(notes, _first_to_fail(number, dict.fromkeys(meeting)))
    failing = [item.nodeid for item, run in runs if not run["passed"]]
    path.write_text(json.dumps({"tests": len(runs), "failing": failing, "caught_by": caught_by}))
    return True
