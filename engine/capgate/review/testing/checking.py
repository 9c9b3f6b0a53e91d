"""Checking Test documents against the project. It touches no database, so that `capgate lint` stays quick."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

from capgate.compiler.case_documents import CallerDoc, CaseDoc, TestDoc
from capgate.compiler.field_types import as_json, literal
from capgate.compiler.names import distinct, known, optional, plain, version_number
from capgate.compiler.project import Project
from capgate.compiler.sources import Node, Text, YamlList
from capgate.errors import ErrorCode
from capgate.policy.identity import Identity
from capgate.policy.scopes import is_scope
from capgate.review.explaining.personas import MADE_UP_USER, Persona, TenantNeeded, identity_of
from capgate.review.testing.cases import ORG, SUCCESS, TENANT, Case, Suite
from capgate.review.testing.given_rows import check_keys, given_row, given_rows
from capgate.snapshot.model import Capability, ObjectModel
from capgate.text import closest, suggestion, ticked
from capgate.values.fields import ANY_JSON, FieldType
from capgate.values.times import parse_timestamp
from capgate.values.wire import BadValue

_OUTCOMES = (SUCCESS, *ErrorCode)
_Catalog = dict[str, list[Capability]]


def check_tests(project: Project) -> None:
    """Add every mistake in the Test documents to `project.report`."""
    read_suites(project)


def read_suites(project: Project) -> list[Suite]:
    """They are whole only if `project.report` has no errors afterwards."""
    catalog: _Catalog = {}
    for capability in project.capabilities.values():
        catalog.setdefault(capability.code, []).append(capability)
    return [_suite(project, catalog, doc) for doc in project.test_docs.values()]


def _suite(project: Project, catalog: _Catalog, doc: TestDoc) -> Suite:
    distinct([case.name for case in doc.cases], project.report, "the case")
    cases = tuple(filter(None, (_case(project, catalog, doc, case) for case in doc.cases)))
    users = [(case.identity.org, case.identity.profile) for case in cases if case.identity.profile]
    tenants = [user.tenant for _, user in users]
    orgs = [org for active, user in users for org in (active, *user.orgs) if org]
    owners = {name: found[0] for name, found in ((TENANT, tenants), (ORG, orgs)) if found}

    rows = given_rows(project, doc.rows)
    shared = check_keys(project, rows, owners.get(TENANT, ""), {})
    for case in cases:
        check_keys(project, case.rows, owners.get(TENANT, ""), shared)
    defaults = tuple(
        given_row(project, project.objects[name], doc.defaults[name], name, owned=False)
        for name in known(doc.defaults, project.objects, project.report, "object")
    )
    return Suite(name=str(doc.name), owners=owners, defaults=defaults, rows=rows, cases=cases)


def _case(project: Project, catalog: _Catalog, suite: TestDoc, doc: CaseDoc) -> Case | None:
    report = project.report
    caller, code = doc.caller or suite.caller, suite.capability if doc.capability is None else doc.capability
    for key, given in (("caller", caller), ("capability", code)):
        if given is None and not (doc.lost(key) or suite.lost(key)):
            help_line = "add it to the case, or to the document for all its cases"
            report.error("missing-key", doc.name, f"this case has no {ticked(key)}", help_line)
    identity = caller and _identity(project, caller, expects_stranger=str(doc.expect) == ErrorCode.UNAUTHENTICATED)
    if doc.expect not in _OUTCOMES:
        message = f"{ticked(doc.expect)} is neither `SUCCESS` nor an error code"
        report.error("unknown-outcome", doc.expect, message, suggestion(doc.expect, _OUTCOMES))
    rows, then = given_rows(project, doc.rows), given_rows(project, doc.then)
    counts = {str(name): 0 for name in doc.then if not doc.then[name]}
    counts |= {str(name): doc.counts[name] for name in known(doc.counts, project.objects, report, "object")}
    now = _now(project, suite.now if doc.now is None else doc.now)
    if code is None:
        return None
    result, items = None, None
    if code not in catalog and str(doc.expect) == ErrorCode.FORBIDDEN:
        _warn_of_typo(project, "capability", code, catalog)
        is_read, record_id = False, None
        arguments = {str(name): _as_sent(ANY_JSON, node) for name, node in doc.arguments.items()}
    elif known([code], catalog, report, "capability"):
        capability = _called_version(project, catalog[code], caller)
        model = project.objects[capability.object]
        is_read, record_id = capability.behavior == "READ_ONLY", _record_id(model, doc.record_id)
        arguments = _arguments(project, doc, catalog[code], capability)
        if doc.result is not None:
            result = given_row(project, model, doc.result, doc.at("result"), owned=False)
        if doc.items is not None:
            items = tuple(
                given_row(project, model, item, next(iter(item), doc.name), owned=False) for item in doc.items
            )
    else:
        return None
    _check_placement(project, doc, is_read=is_read)
    if not identity:
        return None
    return Case(
        name=str(doc.name),
        place=doc.name.span,
        identity=identity,
        capability=str(code),
        is_read=is_read,
        now=now,
        rows=rows,
        record_id=record_id,
        arguments=arguments,
        expect=str(doc.expect),
        rule=optional(doc.rule),
        field=optional(doc.field),
        result=result,
        items=items,
        then=then,
        counts=counts,
    )


def _warn_of_typo(project: Project, noun: str, name: Text, among: Collection[str]) -> None:
    """For a name that a case may well mean to be unknown."""
    if likely := closest(name, among):
        message = f"there is no {noun} {ticked(name)}, so this case passes whatever the rules say"
        project.report.warning(f"unknown-{noun}", name, message, f"did you mean {ticked(likely)}?")


def _called_version(project: Project, versions: list[Capability], caller: CallerDoc | None) -> Capability:
    """The granted version, or else the latest."""
    client = project.clients.get(caller.client) if caller else None
    grant = client.grants.get(versions[0].code) if client else None
    return max(versions, key=lambda each: (bool(grant and grant.version == each.version), version_number(each.version)))


def _check_placement(project: Project, doc: CaseDoc, *, is_read: bool) -> None:
    """An expectation that could never be compared would pass in silence."""
    succeeds = doc.expect == SUCCESS
    for key, fits, where in (
        ("rule", not succeeds, "expects an error"),
        ("field", not succeeds, "expects an error"),
        ("items", succeeds and is_read, "expects a read to succeed"),
        ("result", succeeds and not is_read, "expects an action to succeed"),
    ):
        if doc.has(key) and not fits and doc.expect in _OUTCOMES:
            project.report.error("misplaced", doc.key_at(key), f"{ticked(key)} is for a case that {where}", "remove it")


def _arguments(project: Project, doc: CaseDoc, versions: list[Capability], called: Capability) -> dict[str, Any]:
    """As a client would send them. They are held to nothing here if the case expects them to be refused."""
    if str(doc.expect) != ErrorCode.INVALID_ARGUMENT and doc.expect in _OUTCOMES:
        names = {name for each in versions for name in each.inputs}
        known(doc.arguments, names, project.report, "argument", called.code)
    return {str(name): _as_sent(called.inputs.get(name, ANY_JSON), node) for name, node in doc.arguments.items()}


def _as_sent(kind: FieldType, node: Node) -> Any:
    try:
        return as_json(kind, node)
    except BadValue:
        return as_json(ANY_JSON, node)


def _record_id(model: ObjectModel, node: Node | None) -> Any:
    if isinstance(node, YamlList) and len(node) == len(model.key) > 1:
        kinds = [model.fields[name].kind if name in model.fields else ANY_JSON for name in model.key]
        return list(map(_as_sent, kinds, node))
    return None if node is None else _as_sent(FieldType(type="string"), node)


def _now(project: Project, text: Text | None) -> datetime | None:
    moment = None if text is None else literal(FieldType(type="timestamp"), text, "now", project.report)
    return moment and parse_timestamp(moment, None).astimezone(UTC)


def _identity(project: Project, doc: CallerDoc, *, expects_stranger: bool) -> Identity | None:
    report, kinds = project.report, project.guardrails.caller_attributes
    for scope in doc.scopes or ():
        if not is_scope(scope):
            help_line = "write `capability:*`, or `capability:read` or `capability:invoke` with an optional `:<code>`"
            report.error("bad-value", scope, f"{ticked(scope)} is not a scope", help_line)
    given = doc.attributes or {}
    attributes = {
        str(name): literal(kinds[name], given[name], name, report)
        for name in known(given, kinds, report, "attribute", "callerAttributes")
    }
    persona = Persona(
        client=str(doc.client),
        user=None if doc.actor_type == "SERVICE" else str(doc.user or MADE_UP_USER),
        tenant=optional(doc.tenant),
        org=optional(doc.org),
        orgs=doc.orgs and plain(doc.orgs),
        roles=doc.roles and plain(known(doc.roles, project.roles, report, "role")),
        attributes=None if doc.attributes is None else attributes,
        scopes=doc.scopes and plain(doc.scopes),
        in_process=doc.in_process,
    )
    if expects_stranger and doc.client not in project.clients:
        _warn_of_typo(project, "client", doc.client, project.clients)
        return identity_of(persona, project)
    is_described = any(each is not None for each in (doc.roles, doc.tenant, doc.orgs, doc.attributes))
    if expects_stranger and doc.user and persona.user and doc.user not in project.users and not is_described:
        _warn_of_typo(project, "user", doc.user, project.users)
        return identity_of(persona, project, make_up=False)
    _check_user(project, doc)
    if not known([doc.client], project.clients, report, "client"):
        return None
    try:
        return identity_of(persona, project)
    except TenantNeeded as error:
        likely = closest(doc.user or "", project.users)
        help_line = f"did you mean {ticked(likely)}? If not, add `tenant`" if likely else "add `tenant`"
        report.error("missing-key", doc.at("user"), str(error), help_line)
        return None


def _check_user(project: Project, doc: CallerDoc) -> None:
    report, client = project.report, project.clients.get(doc.client)
    if client is None:
        return
    if doc.actor_type == "SERVICE":
        if doc.user not in (None, client.service_user):
            message = "a SERVICE caller is its client's `serviceUser`, so `user` has no effect"
            report.warning("misplaced", doc.at("user"), message, "remove `user`")
    elif doc.user is None:
        if doc.roles is None:
            report.error(
                "missing-key", doc.origin, "this caller is nobody", "add `user`, `roles` or `actorType: SERVICE`"
            )
    elif doc.roles is None and doc.user not in project.users and len(client.tenants) == 1:
        # Such a user is refused everything, so a misspelt name would pass any case that expects FORBIDDEN.
        message = f"{ticked(doc.user)} is not in the directory, and so has no roles"
        likely = closest(doc.user, project.users)
        report.warning(
            "unknown-user", doc.user, message, f"did you mean {ticked(likely)}?" if likely else "add `roles`"
        )
