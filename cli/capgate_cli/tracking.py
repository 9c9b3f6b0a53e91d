"""Progress for work whose steps only the engine knows."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from capgate.compiler.files import FOLDERS
from capgate.snapshot.collector import collector_paused
from capgate_cli.progress import progress

_LONG_RUN_BYTES = 200_000  # With less, loading what draws progress would be a large part of the run.


@contextmanager
def working_on_project(description: str) -> Iterator[None]:
    """Around a command's compile, whose result lives until the process ends: no collection need ever walk it."""
    with progress(description) if _is_large(Path()) else nullcontext(), collector_paused():
        yield
        gc.freeze()


def _is_large(root: Path) -> bool:
    paths = (path for folder in FOLDERS for path in (root / folder).rglob("*.y*ml"))
    return sum(path.lstat().st_size for path in paths) > _LONG_RUN_BYTES


def track_tables(names: Sequence[str]) -> Iterator[str]:
    with progress("Reading tables", len(names)) as advance:
        for name in names:
            yield name
            advance()
