"""The working tree against a commit."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from capgate.compiler.diagnostics import CompileError, Diagnostic, Report
from capgate.compiler.files import FOLDERS
from capgate.compiler.lock import LOCK_FILE, Lock, digest_of, read_lock
from capgate.compiler.project import check_project
from capgate.errors import SetupError
from capgate.review.diff.changes import Change, added, other_changes
from capgate.review.diff.directory import directory_changes
from capgate.review.diff.git import export_project, find_commit, is_ancestor
from capgate.review.diff.grants import grant_changes
from capgate.review.diff.issuers import issuer_changes
from capgate.review.diff.objects import guardrail_changes, object_changes
from capgate.review.diff.sides import Side, empty_side, side_of
from capgate.text import listed, printable, ticked

_CONTENT_PARTS = ("guardrails", "objects", "capabilities", "clients", "roles", "users", "issuers")


@dataclass(frozen=True, slots=True)
class LockFault:
    reference: str
    message: str


@dataclass(frozen=True, kw_only=True)
class Review:
    against: str
    commit: str
    lock_faults: list[LockFault]
    errors: tuple[Diagnostic, ...]
    """Those of the working tree. If there are any, access could not be compared."""
    changes: list[Change]

    @property
    def widens(self) -> bool:
        """Also true when nothing could be proved."""
        return bool(self.errors or self.lock_faults) or any(each.effect == "widens" for each in self.changes)


def compare_sides(old: Side, new: Side) -> list[Change]:
    changes = [
        *grant_changes(old, new),
        *directory_changes(old, new),
        *issuer_changes(old, new),
        *object_changes(old, new),
        *guardrail_changes(old, new),
        *other_changes("the project", old.content, new.content, _CONTENT_PARTS),
        *_catalogue_changes(old, new),
    ]
    return list({repr(change): change for change in changes}.values())


def _catalogue_changes(old: Side, new: Side) -> Iterator[Change]:
    before, after = old.content.capabilities, new.content.capabilities
    for references, what in (
        (added(before, after), "is published"),
        (added(after, before), "is retired"),
        (added(old.drafts, new.drafts), "is a draft, so it is not served"),
    ):
        yield from (Change("neutral", f"{ticked(reference, 200)} {what}") for reference in references)


def review_against(root: Path, ref: str = "HEAD") -> Review:
    commit = find_commit(root, ref)
    notes = [] if is_ancestor(root, commit) else [_not_an_ancestor(ref)]
    with TemporaryDirectory(prefix="capgate-diff-") as folder:
        untracked = export_project(root, commit, Path(folder))
        faults = list(_lock_faults(read_lock(Path(folder), Report()), root))
        try:
            new = side_of(check_project(root))
        except CompileError as error:
            return Review(against=ref, commit=commit, lock_faults=faults, errors=error.diagnostics, changes=notes)
        old, remarks = _baseline(Path(folder), ticked(ref, 200), untracked)
    changes = notes + remarks + compare_sides(old, new)
    return Review(against=ref, commit=commit, lock_faults=faults, errors=(), changes=changes)


def _not_an_ancestor(ref: str) -> Change:
    return Change(
        "neutral",
        f"{ticked(ref, 200)} is not an ancestor of `HEAD`, so its own changes show here in reverse; "
        f"for this branch's alone, use {ticked(f'--against {ref}...HEAD', 220)}",
    )


def _baseline(folder: Path, ref: str, untracked: list[str]) -> tuple[Side, list[Change]]:
    """Where the old project cannot be known, everything is compared with a project that allows nothing."""
    problem = None
    if untracked:
        reason = f"{ref} does not record what {listed(untracked)} held (a link out of the commit, or a submodule)"
    elif not any((folder / name).is_dir() for name in FOLDERS):
        return empty_side(), [Change("neutral", f"there is no project here at {ref}, so everything is new")]
    else:
        reason = f"the project does not compile at {ref}"
        try:
            return side_of(check_project(folder)), []
        except CompileError as error:
            problem = "; ".join(f"{printable(each.file)}:{each.line}: {each.message}" for each in error.diagnostics[:3])
        except SetupError as error:
            problem = str(error).replace(f"{folder}/", "")
    return empty_side(), [Change("widens", f"{reason}, so everything counts as new", problem)]


def _lock_faults(old: Lock, root: Path) -> Iterator[LockFault]:
    """Needs no manifest, so it also works on a tree that does not compile."""
    report = Report()
    new = read_lock(root, report)
    for reference, definition in sorted(old.items()):
        entry = f"the entry of {ticked(reference, 200)} in {LOCK_FILE}"
        if reference not in new:
            yield LockFault(reference, f"{entry} is {'missing or damaged' if report.error_count else 'missing'}")
        elif digest_of(new[reference]) != digest_of(definition):
            yield LockFault(reference, f"{entry} changed")
