"""Roles, users and clients."""

from collections.abc import Collection, Mapping

from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import ClientDoc, RoleDoc, UserDoc
from capgate.compiler.field_types import literal
from capgate.compiler.names import NAME, distinct, has_form, known, optional, plain
from capgate.compiler.shapes import STAND_IN
from capgate.compiler.sources import Text
from capgate.snapshot.model import Client, Guardrails, User
from capgate.text import ticked


def _names(names: Collection[Text], report: Report) -> tuple[str, ...]:
    return plain(sorted(name for name in distinct(names, report) if has_form(NAME, name, report)))


def compile_role(doc: RoleDoc, report: Report) -> tuple[str, ...]:
    report.mute("permission", doc.lost("permissions"))
    return _names(doc.permissions, report)


def compile_user(doc: UserDoc, roles: Collection[str], guardrails: Guardrails, report: Report) -> User:
    has_form(NAME, doc.tenant, report)
    kinds = guardrails.caller_attributes
    return User(
        tenant=str(doc.tenant),
        orgs=_names(doc.orgs, report),
        roles=plain(sorted(known(doc.roles, roles, report, "role"))),
        attributes={
            str(name): literal(kinds[name], doc.attributes[name], name, report)
            for name in known(doc.attributes, kinds, report, "attribute", "callerAttributes")
        },
    )


def compile_clients(docs: Mapping[str, ClientDoc], users: Mapping[str, User], report: Report) -> dict[str, Client]:
    """Without their grants, which depend on what is published."""
    identifiers = [name for doc in docs.values() for name in dict.fromkeys([doc.name, *doc.client_ids])]
    distinct(identifiers, report, "the client ID")
    return {name: _client(doc, users, report) for name, doc in docs.items()}


def _client(doc: ClientDoc, users: Mapping[str, User], report: Report) -> Client:
    for name in known([] if doc.service_user is None else [doc.service_user], users, report, "user"):
        if users[name].tenant not in (*doc.tenants, STAND_IN):
            message = f"{ticked(name)} is in the tenant {ticked(users[name].tenant)}, which this client does not serve"
            report.error("bad-value", name, message, "add the tenant to `tenants`")
    return Client(
        name=str(doc.name),
        client_ids=_names(doc.client_ids, report),
        tenants=_names(doc.tenants, report),
        service_user=optional(doc.service_user),
        underscored_tool_names=doc.tool_names == "underscored",
        calls_per_minute=doc.calls_per_minute,
    )
