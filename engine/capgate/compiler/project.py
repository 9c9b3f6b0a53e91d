"""Compiling a project: every stage in order, with every diagnostic gathered before anything is refused."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from capgate.compiler.capabilities import compile_capability
from capgate.compiler.case_documents import TestDoc
from capgate.compiler.cel_types import built_in_variables, row_type
from capgate.compiler.definitions import Definer, differences
from capgate.compiler.diagnostics import CompileError, Report
from capgate.compiler.directory import compile_clients, compile_role, compile_user
from capgate.compiler.documents import CapabilityDoc, ClientDoc, GrantDoc, ObjectDoc, RoleDoc, UserDoc
from capgate.compiler.grants import Versions, compile_grants
from capgate.compiler.guardrails import compile_guardrails
from capgate.compiler.issuer_documents import IssuerDoc
from capgate.compiler.issuers import ISSUER_NAME, compile_issuer
from capgate.compiler.lock import Lock, read_lock
from capgate.compiler.manifests import read_manifests
from capgate.compiler.names import OBJECT_NAME, by_name, version_number
from capgate.compiler.objects import by_table, check_sensitive_everywhere, compile_object, views_of
from capgate.compiler.policies import apply_policies, apply_row_policies
from capgate.compiler.policy_documents import GuardrailsDoc, PolicyDoc, RowPolicyDoc
from capgate.compiler.scope import World
from capgate.snapshot import codec
from capgate.snapshot.collector import collector_paused
from capgate.snapshot.model import Capability, Client, Guardrails, Issuer, ObjectModel, User
from capgate.snapshot.outlines import packed
from capgate.snapshot.snapshot import Content, Snapshot, seal
from capgate.text import listed, ticked
from capgate.values.canonical import JsonObject, canonical_json


@dataclass(frozen=True, kw_only=True)
class Project:
    """What the compiler made of a folder. It is whole only if `report` has no errors.

    Capabilities, their documents and their definitions are keyed by `code@version`, and include the drafts.
    """

    root: Path
    report: Report
    lock: Lock
    with_drafts: bool
    guardrails: Guardrails
    objects: dict[str, ObjectModel]
    capabilities: dict[str, Capability]
    definitions: dict[str, JsonObject]
    roles: dict[str, tuple[str, ...]]
    users: dict[str, User]
    clients: dict[str, Client]
    issuers: dict[str, Issuer]
    object_docs: dict[str, ObjectDoc]
    capability_docs: dict[str, CapabilityDoc]
    role_docs: dict[str, RoleDoc]
    user_docs: dict[str, UserDoc]
    client_docs: dict[str, ClientDoc]
    policy_docs: dict[str, PolicyDoc]
    row_policy_docs: dict[str, RowPolicyDoc]
    test_docs: dict[str, TestDoc]

    @property
    def drafts(self) -> list[str]:
        drafts = [self.capabilities[reference] for reference in self.capabilities if reference not in self.lock]
        drafts.sort(key=lambda each: (each.code, version_number(each.version)))
        return [f"{each.code}@{each.version}" for each in drafts]

    @cached_property
    def grant_docs(self) -> dict[str, list[tuple[str, GrantDoc]]]:
        """By capability code, each with its client's name."""
        grants: dict[str, list[tuple[str, GrantDoc]]] = {}
        for name, client in self.client_docs.items():
            for grant in client.grants:
                grants.setdefault(grant.capability, []).append((name, grant))
        return grants

    def raise_errors(self) -> None:
        if self.report.error_count:
            raise CompileError([each for each in self.report.diagnostics if each.severity == "error"])

    @collector_paused()
    def snapshot(self) -> Snapshot:
        self.raise_errors()
        capabilities = {
            reference: packed(codec.dump(capability))
            for reference, capability in self.capabilities.items()
            if self.with_drafts or reference in self.lock
        }
        return seal(
            Content(
                guardrails=self.guardrails,
                objects=self.objects,
                capabilities=capabilities,
                clients=self.clients,
                roles=self.roles,
                users=self.users,
                issuers=self.issuers,
            )
        )


def compile_project(root: str | os.PathLike[str] = ".", *, drafts: bool = False) -> Snapshot:
    """Raises CompileError with every error. With `drafts`, unpublished versions count as published."""
    return check_project(Path(root), drafts=drafts).snapshot()


@collector_paused()
def check_project(root: Path, *, drafts: bool = False) -> Project:
    report = Report()
    manifests = read_manifests(root, report)
    lock = read_lock(root, report)

    object_docs = by_name(manifests.of(ObjectDoc), report, "the object", OBJECT_NAME)
    role_docs = by_name(manifests.of(RoleDoc), report, "the role")
    user_docs = by_name(manifests.of(UserDoc), report, "the user")
    client_docs = by_name(manifests.of(ClientDoc), report, "the client")
    issuer_docs = by_name(manifests.of(IssuerDoc), report, "the issuer", ISSUER_NAME)
    policy_docs = by_name(manifests.of(PolicyDoc), report, "the policy")
    row_policy_docs = by_name(manifests.of(RowPolicyDoc), report, "the row policy")

    objects, broken_objects = _compile_objects(object_docs, report)
    guardrails = compile_guardrails(manifests.of(GuardrailsDoc), objects, report)
    roles = {name: compile_role(doc, report) for name, doc in role_docs.items()}
    users = {name: compile_user(doc, roles, guardrails, report) for name, doc in user_docs.items()}

    capability_docs = manifests.capabilities(guardrails)
    permissions = {str(doc.permission) for doc in capability_docs.values()}.union(*roles.values())
    codes = {str(doc.code) for doc in capability_docs.values()}
    rows = {name: row_type(model) for name, model in objects.items()}
    built_ins = built_in_variables(roles, permissions, codes, guardrails.caller_attributes)
    world = World(report, guardrails, objects, rows, built_ins)
    capabilities, definitions = _compile_capabilities(capability_docs, broken_objects, world, lock)

    catalog = _catalog(capabilities, lock)
    clients = {
        name: replace(client, grants=compile_grants(client_docs[name], catalog, report, drafts=drafts))
        for name, client in compile_clients(client_docs, users, report).items()
    }
    return Project(
        root=root,
        report=report,
        lock=lock,
        with_drafts=drafts,
        guardrails=guardrails,
        objects=apply_row_policies(row_policy_docs, world),
        capabilities=apply_policies(policy_docs, capabilities, world),
        definitions=definitions,
        roles=roles,
        users=users,
        clients=clients,
        issuers={name: issuer for name, doc in issuer_docs.items() if (issuer := compile_issuer(doc, roles, world))},
        object_docs=object_docs,
        capability_docs=capability_docs,
        role_docs=role_docs,
        user_docs=user_docs,
        client_docs=client_docs,
        policy_docs=policy_docs,
        row_policy_docs=row_policy_docs,
        test_docs=by_name(manifests.of(TestDoc), report, "the test"),
    )


def _compile_objects(docs: Mapping[str, ObjectDoc], report: Report) -> tuple[dict[str, ObjectModel], set[str]]:
    """The objects, and the names of those that have errors."""
    objects, broken = {}, set()
    for name, doc in docs.items():
        errors = report.error_count
        objects[name] = compile_object(doc, report)
        if report.error_count > errors or not doc.is_whole:
            broken.add(name)
    tables = by_table(objects.values())
    for name, doc in docs.items():
        if doc.is_whole:
            check_sensitive_everywhere(doc, views_of(objects[name], tables), report)
    return objects, broken


def _compile_capabilities(
    docs: Mapping[str, CapabilityDoc], broken_objects: set[str], world: World, lock: Lock
) -> tuple[dict[str, Capability], dict[str, JsonObject]]:
    report = world.report
    capabilities, definitions, definer = {}, {}, Definer(world.objects)
    for reference, doc in docs.items():
        errors = report.error_count
        capability = compile_capability(doc, world)
        if capability is None:
            report.mute("capability", [doc.code])
            continue
        capabilities[reference] = capability
        if doc.is_whole and report.error_count == errors and broken_objects.isdisjoint(capability.uses):
            definition = definitions[reference] = definer.definition_of(capability)
            if reference in lock:
                _check_unchanged(doc, lock[reference], definition, report)
    return capabilities, definitions


def _check_unchanged(doc: CapabilityDoc, published: JsonObject, definition: JsonObject, report: Report) -> None:
    if canonical_json(published) == canonical_json(definition):
        return
    if changed := list(differences(published, definition)):
        message = f"{ticked(f'{doc.code}@{doc.version}', 200)} is published, but what it does has changed"
        help_line = f"it differs in {listed(changed)}; undo that, or give it a new version and run `capgate publish`"
        report.error("changed-version", doc.version, message, help_line)


def _catalog(capabilities: Mapping[str, Capability], lock: Lock) -> dict[str, Versions]:
    catalog: dict[str, Versions] = {}
    for capability in capabilities.values():
        catalog.setdefault(capability.code, Versions()).live[capability.version] = capability
    for reference, definition in lock.items():
        code, _, version = reference.partition("@")
        catalog.setdefault(code, Versions()).published[version] = definition
    return catalog
