"""Adding drafts to the lock, under the rules of versions."""

from collections.abc import Collection
from itertools import pairwise

from capgate.compiler.comparison import Difference, as_granted, compare
from capgate.compiler.diagnostics import CompileError, Report
from capgate.compiler.documents import GrantDoc
from capgate.compiler.grants import granted_version
from capgate.compiler.lock import write_lock
from capgate.compiler.names import version_number
from capgate.compiler.project import Project
from capgate.errors import SetupError
from capgate.text import listed, suggestion, ticked
from capgate.values.canonical import JsonObject, canonical_json


def publish(project: Project, codes: Collection[str] = (), *, allow_widen: bool = False) -> list[str]:
    """Publish the drafts of `codes`, or all drafts, and return each `code@version`. One refusal stops them all."""
    project.raise_errors()
    known = {reference.partition("@")[0] for reference in project.definitions}
    for code in codes:
        if code not in known and code not in project.definitions:
            raise SetupError(
                "; ".join(filter(None, [f"there is no capability {ticked(code)}", suggestion(code, known)]))
            )
    drafts = [each for each in project.drafts if not codes or each in codes or each.partition("@")[0] in codes]

    report, lock = Report(), dict(project.lock)
    published: dict[str, list[str]] = {}
    for reference in lock:
        code, _, version = reference.partition("@")
        published.setdefault(code, []).append(version)
    for reference in drafts:
        code, _, version = reference.partition("@")
        lock[reference] = project.definitions[reference]
        _check_callers(project, code, version, published.setdefault(code, []), report)
        if not allow_widen:
            _check_followers(project, code, version, published[code], report)
        published[code].append(version)
    if report.error_count:
        raise CompileError(report.diagnostics)
    if drafts:
        write_lock(project.root, lock)
    return drafts


def _definition(project: Project, code: str, version: str) -> JsonObject:
    reference = f"{code}@{version}"
    return project.lock.get(reference) or project.definitions[reference]


def _check_callers(project: Project, code: str, version: str, published: list[str], report: Report) -> None:
    """Each version of a major serves the callers of the one before, also when it is slipped in between two."""
    number = version_number(version)
    major = sorted((each for each in [*published, version] if version_number(each)[0] == number[0]), key=version_number)
    at = project.capability_docs[f"{code}@{version}"].version
    for earlier, later in pairwise(major):
        if version not in (earlier, later):
            continue
        for difference in compare(_definition(project, code, earlier), _definition(project, code, later)):
            if difference.effect == "breaks":
                message = f"{later} breaks the callers of {earlier}: {difference.what}"
                unused = max(version_number(each)[0] for each in published) + 1
                report.error("breaking-change", at, message, f"publish it as `{unused}.0.0`")


def _check_followers(project: Project, code: str, version: str, published: list[str], report: Report) -> None:
    """A client gets a version only as far as its grant's allow-lists go, so that is what is compared."""
    gainers: dict[tuple[str, str, str], list[str]] = {}
    for client, grant in project.grant_docs.get(code, ()):
        for left in _versions_left(project, grant, version, published):
            old, new = (
                as_granted(_definition(project, code, each), grant.allowed_fields, grant.returns)
                for each in (left, version)
            )
            for difference in compare(old, new):
                if difference.effect == "widens":
                    gainers.setdefault((left, difference.what, _evidence(difference)), []).append(client)
    at = project.capability_docs[f"{code}@{version}"].version
    for (left, what, evidence), clients in gainers.items():
        message = f"{version} may give {listed(clients)} more than {left}: {what}{evidence}"
        report.error("widening", at, message, "if that is meant, publish with `--allow-widen`")


def _evidence(difference: Difference) -> str:
    sides = {"before": difference.before, "after": difference.after}
    shown = [f"{side} {ticked(canonical_json(value), 200)}" for side, value in sides.items() if value is not None]
    return f" ({'; '.join(shown)})" if shown else ""


def _versions_left(project: Project, grant: GrantDoc, version: str, published: list[str]) -> list[str]:
    """What a client may have been running, if it would move to `version` without any change to its grant."""
    live = [each for each in published if f"{grant.capability}@{each}" in project.definitions]
    if grant.version == version or granted_version(grant, [*live, version]) != version:
        return []
    # The newest counts even if it is retired: its manifest has often just been edited into this draft.
    running = {granted_version(grant, live), granted_version(grant, published)}
    return sorted(filter(None, running)) or [str(grant.version)]
