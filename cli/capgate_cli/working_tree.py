"""The project's own files as a source of snapshots, for `serve --dev`. Importing this imports the compiler."""

import os
from collections.abc import Iterator
from pathlib import Path

from capgate.compiler.files import FOLDERS
from capgate.compiler.lock import LOCK_FILE
from capgate.compiler.project import check_project
from capgate.errors import SetupError
from capgate.snapshot.snapshot import Snapshot
from capgate.text import counted, listed
from capgate_cli.diagnostics import echo_diagnostics
from capgate_cli.output import note
from capgate_server.reloading import Source


def working_tree(root: Path) -> Source:
    def files() -> Iterator[Path]:
        yield root / LOCK_FILE
        for top in FOLDERS:
            for folder, _, names in os.walk(root / top, followlinks=True):
                yield from (Path(folder, name) for name in names if name.lower().endswith((".yaml", ".yml")))

    def load() -> Snapshot:
        project = check_project(root, drafts=True)
        echo_diagnostics(project.report.diagnostics, err=True)
        if errors := project.report.error_count:
            raise SetupError(f"the project has {counted(errors, 'error')}")
        if drafts := project.drafts:
            note(f"compiled with {counted(len(drafts), 'draft')}: {listed(drafts)}")
        return project.snapshot()

    return Source(files, load)
