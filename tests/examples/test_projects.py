"""What newcomers copy must be published, and free of warnings."""

import json

import pytest

from support import REPOSITORY
from support.projects import cli


@pytest.mark.parametrize("folder", [".", "examples/retail", "examples/chinook"])
def test_a_shipped_project_lints_clean_and_has_no_drafts(folder, tmp_path):
    assert json.loads(cli("-C", REPOSITORY / folder, "lint", "--format", "json").stdout) == []
    compiled = cli("-C", REPOSITORY / folder, "compile", "-o", tmp_path / "snapshot.json")
    assert (compiled.exit_code, compiled.stderr) == (0, "")
