"""What is defined but can have no effect: capabilities, permissions, grants and `let` values."""

from collections.abc import Iterator
from datetime import datetime

from capgate.compiler.project import Project
from capgate.expr import Expression
from capgate.expr.tree import nodes
from capgate.text import closest, counted, listed, ticked
from capgate.values.times import parse_timestamp


def check_usage(project: Project, now: datetime) -> None:
    _check_expiry(project, now)
    _note_drafts(project)
    _check_lets(project)
    # The very document that has an error may be the one that uses a name.
    if not project.report.error_count:
        _check_capabilities(project)
        _check_roles(project)


def _check_expiry(project: Project, now: datetime) -> None:
    for client in project.client_docs.values():
        for grant in client.grants:
            try:
                if grant.expires is not None and parse_timestamp(grant.expires, None) <= now:
                    message = f"the grant of {ticked(grant.capability, 128)} to {ticked(client.name)} has expired"
                    project.report.warning("expired-grant", grant.expires, message, "remove it, or set a later time")
            except (ValueError, OverflowError):
                continue  # The compiler has reported it.


def _note_drafts(project: Project) -> None:
    """One note for all: a new project has dozens."""
    if drafts := project.drafts:
        message = f"{counted(len(drafts), 'draft')} will be left out of the snapshot: {listed(drafts, 3)}"
        help_line = "`capgate publish CODE` publishes one, and `capgate publish` all"
        project.report.add("note", "draft", project.capability_docs[drafts[0]].version, message, help_line)


def _check_lets(project: Project) -> None:
    for reference in project.definitions:  # Those without errors.
        capability, doc = project.capabilities[reference], project.capability_docs[reference]
        used = set().union(*(expression.variables for expression in capability.expressions()))
        for name in doc.let:
            if name not in used:
                help_line = "a `let` checks nothing by itself; use it in `require` or a step, or remove it"
                project.report.warning("unused-let", name, f"nothing uses {ticked(name)}", help_line)


def _check_capabilities(project: Project) -> None:
    held = set().union(*project.roles.values())
    for reference, doc in project.capability_docs.items():
        published, granted = reference in project.lock, doc.code in project.grant_docs
        if published and not granted and doc.visibility != "PRIVATE":
            message = f"{ticked(doc.code, 128)} is published, but no client has a grant of it"
            help_line = "add it to a Client's `grants`, or delete its manifest to retire it"
            project.report.warning("ungranted-capability", doc.code, message, help_line)
        if (published or granted) and doc.permission not in held:
            message = f"no role holds {ticked(doc.permission)}, so nobody can use {ticked(doc.code, 128)}"
            project.report.warning("unheld-permission", doc.permission, message, "add it to a Role's `permissions`")


def _check_roles(project: Project) -> None:
    needed = {str(doc.permission) for doc in project.capability_docs.values()}
    unneeded = [name for doc in project.role_docs.values() for name in doc.permissions if name not in needed]
    if not unneeded or project.report.error_count:
        return
    mentioned = {node[1] for each in _expressions(project) for node in nodes(each.tree) if node[0] == "const"}
    for name in unneeded:
        if name not in mentioned:
            likely = closest(name, needed.difference(*project.roles.values()))
            help_line = f"did you mean {ticked(likely)}?" if likely else "remove it from the role"
            message = f"no capability or rule asks for the permission {ticked(name)}"
            project.report.warning("unused-permission", name, message, help_line)


def _expressions(project: Project) -> Iterator[Expression]:
    for capability in project.capabilities.values():
        yield from capability.expressions()
        for rule in capability.policies:
            yield from filter(None, (rule.when, rule.that))
    for model in project.objects.values():
        for policy in model.row_policies:
            yield from filter(None, (policy.when, policy.that))
