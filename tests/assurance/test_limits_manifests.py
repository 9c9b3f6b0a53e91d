"""Each limit on manifests, at its value and past it, in a command whose memory and CPU time are capped."""

import json
import subprocess

import pytest

from support.capped import capped_capgate
from support.manifests import ORDER, action

MIB = 1 << 20
HEAD = "apiVersion: capgate/v1\n"


def padded(size):
    return (HEAD + ORDER + "# ").ljust(size, "x")


def setting(value):
    """`value` sits at the fifth level: in the document, its steps, one step, and its `set`."""
    return f"{HEAD}{ORDER}---\n{HEAD}" + action(f"steps: [{{type: UPDATE_FIELD, set: {{extra: {value}}}}}]")


def nested(depth):
    return setting("[" * (depth - 4) + "]" * (depth - 4))


def aliased(levels):
    """Each level has ten of the one before, so the aliases add about `10 ** levels` values."""
    lists = [f"&n{level} [{', '.join([f'*n{level - 1}'] * 10)}]" for level in range(1, levels + 1)]
    return setting(f"[&n0 1, {', '.join(lists)}]")


def requiring(condition):
    body = f'require: [{{that: "{condition}", message: No.}}]\nsteps: [{{type: UPDATE_FIELD, set: {{city: Oslo}}}}]'
    return f"{HEAD}{ORDER}---\n{HEAD}" + action(body)


def long_condition(length):
    return requiring("record.city != '".ljust(length - 1, "x") + "'")


def deep_condition(depth):
    return requiring("!" * (depth - 3) + "(record.id > 0)")


# A manifest of a given size, the largest size that works, sizes past it, the diagnostic, and words of its message.
LIMITS = {
    "file": (padded, 64 * MIB, [64 * MIB + 1], "too-large", "64 MiB"),
    "nesting": (nested, 64, [65, 900], "too-deep", "64 levels"),
    "aliases": (aliased, 4, [5, 30], "too-large", "100,000"),
    "CEL length": (long_condition, 20_000, [20_001, 20_000_000], "too-complex", "20,000"),
    "CEL depth": (deep_condition, 64, [65, 19_000], "too-complex", "64"),
}


def errors_in(project, text):
    path = project.root / "manifests/project.yaml"
    path.write_text(text)
    command = [*capped_capgate(cpu_seconds=15), "-C", project.root, "lint", "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True)
    path.unlink()
    assert "Traceback" not in result.stderr
    errors = [each for each in json.loads(result.stdout) if each["severity"] == "error"]
    assert result.returncode == bool(errors)
    return errors


@pytest.mark.parametrize("name", LIMITS)
def test_a_manifest_compiles_at_a_limit_and_is_refused_past_it(project, name):
    manifest, most, past, code, words = LIMITS[name]
    assert errors_in(project, manifest(most)) == []
    for size in past:
        [error] = errors_in(project, manifest(size))
        assert error["code"] == code
        assert words in error["message"]


def test_a_million_brackets_are_refused_by_the_yaml_scanner_at_the_latest(project):
    [error] = errors_in(project, nested(1_000_000))
    assert "nest" in error["message"]
