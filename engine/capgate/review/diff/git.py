"""Copying a project out of a commit. Git is only asked to read objects, never to touch the working tree or index."""

import os
import subprocess
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from capgate.compiler.files import FOLDERS
from capgate.compiler.lock import LOCK_FILE
from capgate.errors import SetupError
from capgate.text import ticked

_FOLDER, _LINK, _SUBMODULE = "040000", "120000", "160000"
_MOST_LINKS = 40
# Git sets these for its hooks, and they would make a project in a subfolder look like the top of the repository.
_LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")

_Parts = tuple[str, ...]


class _Entry(NamedTuple):
    mode: str
    id: str


class _Untracked(Exception):
    """A path leads to something whose content the commit does not record."""


def _git(root: Path, *arguments: str, stdin: bytes = b"", failure: str) -> bytes:
    environment = {name: value for name, value in os.environ.items() if name not in _LOCATING_VARIABLES}
    try:
        done = subprocess.run(["git", *arguments], cwd=root, env=environment, input=stdin, capture_output=True)
    except OSError as error:
        raise SetupError(f"cannot run git, which `diff` needs: {error.strerror}") from None
    if done.returncode:
        reason = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
        raise SetupError(f"{failure}: {reason}" if reason else failure)
    return done.stdout


def _location(root: Path, option: str) -> str:
    failure = f"cannot use {root.absolute()} as part of a git repository"
    return os.fsdecode(_git(root, "rev-parse", option, failure=failure).removesuffix(b"\n"))


def find_commit(root: Path, ref: str) -> str:
    """`REF...HEAD` names the commit at which the two parted."""
    _location(root, "--show-toplevel")
    if ref.endswith("...HEAD") and (other := ref.removesuffix("...HEAD")):
        failure = f"{ticked(other, 200)} and `HEAD` have no commit in common; in a shallow clone, fetch more history"
        return _git(root, "merge-base", find_commit(root, other), "HEAD", failure=failure).decode().strip()
    failure = f"{ticked(ref, 200)} is not a commit of this repository; commit first, or in a shallow clone fetch it"
    for suffix in ("", "^{commit}"):  # In two steps, because a ref such as `:/text` would swallow the suffix.
        found = _git(root, "rev-parse", "--verify", "--quiet", "--end-of-options", ref + suffix, failure=failure)
        ref = found.decode().strip()
    if not ref.isalnum():
        raise SetupError(failure)
    return ref


def is_ancestor(root: Path, commit: str) -> bool:
    """Of `HEAD`, which counts as its own."""
    arguments = ("rev-list", "--max-count=1", "--ignore-missing", commit, "^HEAD", "--")
    return not _git(root, *arguments, failure="cannot read the history")


def export_project(root: Path, commit: str, destination: Path) -> list[str]:
    """Write the manifests and the lock as they were at `commit`. Returns the paths that it does not record."""
    tree = _Tree(root, commit)
    project = PurePosixPath(_location(root, "--show-prefix")).parts
    files = dict(pair for name in (*FOLDERS, LOCK_FILE) for pair in tree.files((*project, name), (name,)))
    for parts, content in zip(files, tree.blobs(list(files.values())), strict=True):
        path = destination.joinpath(*parts)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
        except OSError as error:
            raise SetupError(f"cannot copy {ticked('/'.join(parts), 200)} out of git: {error.strerror}") from None
    return tree.untracked


class _Tree:
    """A commit as a file system, in which symbolic links are followed without ever leaving it."""

    def __init__(self, root: Path, commit: str) -> None:
        self._root = root
        self._top = PurePosixPath(_location(root, "--show-toplevel"))
        self._entries: dict[_Parts, _Entry] = {(): _Entry(_FOLDER, "")}
        self._children: dict[_Parts, list[str]] = {}
        self._visited: set[_Parts] = set()
        self.untracked: list[str] = []
        listing = _git(root, "ls-tree", "-r", "-t", "-z", "--full-tree", commit, failure="cannot list the commit")
        for line in os.fsdecode(listing).split("\0")[:-1]:
            head, _, path = line.partition("\t")
            mode, _, object_id = head.split()
            parts = tuple(path.split("/"))
            if not {"", ".", ".."}.intersection(parts):
                self._entries[parts] = _Entry(mode, object_id)
                self._children.setdefault(parts[:-1], []).append(parts[-1])
        links = {parts: entry.id for parts, entry in self._entries.items() if entry.mode == _LINK}
        self._targets = dict(zip(links, map(os.fsdecode, self.blobs(list(links.values()))), strict=True))

    def blobs(self, ids: list[str]) -> Iterator[bytes]:
        request = "".join(f"{each}\n" for each in ids).encode()
        stream = BytesIO(_git(self._root, "cat-file", "--batch", stdin=request, failure="cannot read the commit"))
        for each in ids:
            size = stream.readline().split()[-1]
            if not size.isdigit():
                raise SetupError(f"cannot read the commit: git does not have the object {each}")
            yield stream.read(int(size) + 1)[:-1]

    def files(self, path: _Parts, name: _Parts) -> Iterator[tuple[_Parts, str]]:
        """The files that the compiler may read at or below `path`, each as a path below `name` and its blob."""
        try:
            real = self._resolve(path)
        except _Untracked:
            self.untracked.append("/".join(name))
            return
        if real is None or real in self._visited:
            return
        entry = self._entries[real]
        if entry.mode == _FOLDER:
            self._visited.add(real)
            for child in sorted(self._children.get(real, ())):
                yield from self.files((*real, child), (*name, child))
        elif name == (LOCK_FILE,) or name[-1].lower().endswith((".yaml", ".yml")):
            yield name, entry.id

    def _resolve(self, path: _Parts) -> _Parts | None:
        """None if nothing was there."""
        pending, links = list(reversed(path)), 0
        real: _Parts = ()
        while pending:
            part = pending.pop()
            if part == ".." and real:
                real = real[:-1]
                continue
            entry = self._entries.get((*real, part))
            if entry is None and not links:
                return None
            if entry is None or entry.mode == _SUBMODULE or links > _MOST_LINKS:
                raise _Untracked
            if entry.mode != _LINK:
                real = (*real, part)
                continue
            links += 1
            target = PurePosixPath(self._targets[(*real, part)])
            if target.is_relative_to(self._top):
                real, target = (), target.relative_to(self._top)
            pending += reversed(target.parts)
        return real
