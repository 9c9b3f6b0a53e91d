"""Adding drafts to the lock, under the rules of versions."""

from collections.abc import Collection

from capgate.compiler.comparison import compare
from capgate.compiler.diagnostics import CompileError, Report
from capgate.compiler.grants import granted_version
from capgate.compiler.lock import Lock, write_lock
from capgate.compiler.names import version_number
from capgate.compiler.project import Project
from capgate.errors import SetupError
from capgate.text import listed, suggestion, ticked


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
        _check_step(project, lock, code, version, published.setdefault(code, []), report, allow_widen)
        published[code].append(version)
    if report.error_count:
        raise CompileError(report.diagnostics)
    if drafts:
        write_lock(project.root, lock)
    return drafts


def _check_step(
    project: Project, lock: Lock, code: str, version: str, published: list[str], report: Report, allow_widen: bool
) -> None:
    number = version_number(version)
    earlier = [each for each in published if number[:1] <= version_number(each) < number]
    if not earlier:
        return
    previous = max(earlier, key=version_number)
    at = project.capability_docs[f"{code}@{version}"].version
    for difference in compare(lock[f"{code}@{previous}"], lock[f"{code}@{version}"]):
        if difference.effect == "breaks":
            message = f"{version} breaks the callers of {previous}: {difference.what}"
            report.error("breaking-change", at, message, f"publish it as `{number[0] + 1}.0.0`")
    if allow_widen:
        return
    for running, clients in _followers(project, code, version, published).items():
        for difference in compare(lock[f"{code}@{running}"], lock[f"{code}@{version}"]):
            if difference.effect == "widens":
                message = f"{version} may give {listed(clients)} more than {running}: {difference.what}"
                report.error("widening", at, message, "if that is meant, publish with `--allow-widen`")


def _followers(project: Project, code: str, version: str, published: list[str]) -> dict[str, list[str]]:
    """The clients that would move to `version` without any change to their grant, by the version that they leave."""
    live = [each for each in published if f"{code}@{each}" in project.definitions]
    followers: dict[str, list[str]] = {}
    for client, grant in project.grant_docs.get(code, ()):
        if grant.version != version and granted_version(grant, [*live, version]) == version:
            running = granted_version(grant, live) or granted_version(grant, published)
            if running is not None:
                followers.setdefault(running, []).append(client)
    return followers
