"""Finding and reading a project's files."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from capgate.compiler.diagnostics import ANY_KIND, EVERY_NAME, Report
from capgate.compiler.sources import Node, Source, Span
from capgate.compiler.yaml_reader import read_documents
from capgate.errors import SetupError

FOLDERS = ("manifests", "policies")
MAX_FILE_BYTES = 64 << 20

_NOT_MANIFESTS = ("._", ".#")  # What macOS and Emacs leave beside a file.
_DEFINED_NAME = re.compile(r"^(?:name|code):\s*[\"']?([^\s\"']+)", re.MULTILINE)


def read_nodes(root: Path, report: Report) -> Iterator[Node]:
    if not any((root / folder).is_dir() for folder in FOLDERS):
        raise SetupError(f"{root.absolute()} is not a capgate project: it has no manifests/ or policies/ folder")
    for path in sorted(_manifest_paths(root)):
        if source := read_source(root, path, report):
            documents, whole = read_documents(source, report)
            if not whole:
                _mute_names(source.text, report)
            yield from documents


def _mute_names(text: str, report: Report) -> None:
    """What a file that cannot be read seems to define."""
    report.mute(ANY_KIND, _DEFINED_NAME.findall(text))
    if "permission" in text:
        report.mute("permission", [EVERY_NAME])
    if "callerAttributes" in text:
        report.mute("attribute", [EVERY_NAME], "callerAttributes")


def _manifest_paths(root: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise SetupError(f"cannot read {error.filename}: {error.strerror}")

    visited = set()
    for top in FOLDERS:
        if not os.path.lexists(root / top):
            continue
        for folder, subfolders, names in os.walk(root / top, onerror=refuse, followlinks=True):
            if (real := Path(folder).resolve()) in visited:
                subfolders.clear()
                continue
            visited.add(real)
            subfolders.sort()
            relative = Path(folder).relative_to(root).as_posix()
            for name in names:
                if name.lower().endswith((".yaml", ".yml")) and not name.startswith(_NOT_MANIFESTS):
                    yield f"{relative}/{name}"


def read_source(root: Path, path: str, report: Report) -> Source | None:
    start = Span(Source(path, ""))
    try:
        status = (root / path).stat()
        if not stat.S_ISREG(status.st_mode):
            report.error("unreadable", start, "this is not an ordinary file", "remove it")
        elif status.st_size > MAX_FILE_BYTES:
            report.error("too-large", start, f"the file is larger than {MAX_FILE_BYTES >> 20} MiB", "split it")
        else:
            return Source(path, (root / path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        report.error("unreadable", start, f"cannot read the file: {error.strerror}", "fix it or remove it")
    except UnicodeDecodeError as error:
        lines = Source(path, error.object[: error.start].decode()).lines
        at = Span(Source(path, error.object.decode(errors="replace")), len(lines) - 1, len(lines[-1]))
        report.error("encoding", at, "the file is not UTF-8", "save it again with the encoding UTF-8")
        _mute_names(at.source.text.replace("\0", ""), report)
    return None
