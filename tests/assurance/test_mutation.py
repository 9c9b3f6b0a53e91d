"""Each check in the decision and invoke paths is removed in turn, in a copy of the source, and a test must notice."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import REPOSITORY
from support.checks import with_switches
from support.soaking import IS_LONG, report

FILES = {
    "policy": "decision arguments identity",
    "plan": "visibility requirements actions",
    "runtime": "invoke action apply replay trail callers cursors",
}
TESTS = [
    "tests/pipeline",
    "tests/server/test_confirmation.py",
    "tests/assurance/test_faults.py",
    "tests/identity/test_trust.py::test_a_changed_issuer_applies_to_remembered_tokens_and_open_prompts",
    "tests/store/test_connections.py::test_a_commit_without_an_answer_is_never_reported_wrongly",
    "tests/store/test_races.py::test_a_look_up_waits_for_a_row_that_matches_by_its_default",
    "tests/store/test_round_trips.py::test_a_confirmed_write_takes_few_round_trips",
    "tests/server/test_door.py::test_a_token_that_cannot_be_checked_is_a_503",
]
# SQLite, and PostgreSQL for what SQLite does not have: a lost connection, locks, and strict columns.
ON_POSTGRESQL = "test_connections or test_races or cannot_be_stamped"
SELECTION = f"not mysql and (not postgresql or {ON_POSTGRESQL}) and not test_paging_property"

EQUIVALENT = {
    "plan/visibility.py _spares_every_row: except EvaluationError": "it then returns None, which is false too",
    "runtime/trail.py work: if prompt is None": "the row is the ticket's, and `_execute` refuses a call without one",
    "runtime/trail.py finish_in: if self.row is None": "`_execute` writes only after `begin_execution` has set the row",
}
"""Checks whose removal changes nothing that a caller or the database can see, each with the reason."""


def remove_in_turn(folder, numbers, tests, selection):
    """Runs `tests` on the rewritten source in `folder`."""
    findings = folder / "findings.json"
    findings.write_text(json.dumps(list(numbers)))
    options = ["-p", "support.check_removal", f"--removals={findings}", f"--basetemp={folder}/tmp", "-k", selection]
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider", *options, *tests],
        cwd=REPOSITORY,
        env=os.environ | {"PYTHONPATH": f"{folder}{os.pathsep}{REPOSITORY / 'tests'}", "SOAK": "0"},
        capture_output=True,
        text=True,
    )
    found = json.loads(findings.read_text())
    assert isinstance(found, dict), run.stdout[-3000:] + run.stderr
    return found


@pytest.mark.skipif(not IS_LONG, reason="runs with SOAK=1")
def test_no_check_can_be_removed_without_a_test_failing(tmp_path, capsys):
    shutil.copytree(REPOSITORY / "engine/capgate", tmp_path / "capgate")
    checks = []
    for file in (f"{package}/{name}.py" for package, names in FILES.items() for name in names.split()):
        path = tmp_path / "capgate" / file
        path.write_text(with_switches(file, path.read_text(encoding="utf-8"), checks), encoding="utf-8")

    found = remove_in_turn(tmp_path, range(len(checks)), TESTS, SELECTION)
    survivors = [checks[int(number)] for number, test in found["caught_by"].items() if test is None]
    unexplained = [f"{check.name} (line {check.line})" for check in survivors if check.name not in EQUIVALENT]
    totals = (
        f"mutation: {len(checks)} checks removed in turn under {found['tests']} tests: "
        f"{len(checks) - len(survivors)} caught, {len(survivors) - len(unexplained)} equivalent, "
        f"{len(unexplained)} unnoticed"
    )
    report(capsys, "\n  ".join([totals, *unexplained, *(f"fails anyway: {test}" for test in found["failing"])]))
    assert unexplained == []
    assert set(EQUIVALENT) == {check.name for check in survivors}, "an excuse is no longer needed"
    assert found["failing"] == [], "these fail with every check in place"


def test_each_kind_of_check_is_found_and_can_be_switched_off_alone(monkeypatch):
    source = """
def small(text):
    try:
        number = int(text)
    except ValueError:
        return "not a number"
    if number < 0 or number > 9:
        return "out of range"
    require_odd(number)

def require_odd(number):
    if number % 2 == 0:
        raise ArithmeticError
"""
    checks, module = [], {}
    exec(with_switches("small.py", source, checks), module)

    def answers():
        for text in ("x", "-1", "11", "2"):
            try:
                yield module["small"](text)
            except Exception as error:
                yield type(error)

    whole, changed = list(answers()), {}
    assert whole == ["not a number", "out of range", "out of range", ArithmeticError]
    for number, check in enumerate(checks):
        monkeypatch.setattr("support.check_switches.removed", number)
        changed[check.text] = [index for index, answer in enumerate(answers()) if answer != whole[index]]
    assert changed == {
        "except ValueError": [0],
        "if number < 0": [1],
        "if number > 9": [2],
        "require_odd(number)": [3],
        "if number % 2 == 0": [3],
    }
