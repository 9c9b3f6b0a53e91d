"""Issuers: the identity providers that a server may be told to trust."""

import re
from collections.abc import Collection
from dataclasses import replace

from capgate.compiler.diagnostics import Report
from capgate.compiler.documents import Names
from capgate.compiler.issuer_documents import ClaimsDoc, IssuerDoc
from capgate.compiler.names import NAME, Form, distinct, has_form, known, optional, plain
from capgate.compiler.scope import Scope, World
from capgate.compiler.sources import Text
from capgate.expr import Expression
from capgate.expr.types import DYN, STRING, map_of
from capgate.snapshot.model import ClaimPath, Claims, Issuer
from capgate.snapshot.urls import is_secure_url
from capgate.text import ticked

# The variable CAPGATE_ISSUER separates names with spaces.
ISSUER_NAME = Form("an issuer name", re.compile(r"\S{1,255}"), "use 1 to 255 visible characters, with no spaces")
_USER_PREFIX = Form("a user prefix", re.compile(r"\S{0,64}"), "use at most 64 visible characters, with no spaces")
_SCOPE_PREFIX = Form(
    "a scope prefix", re.compile(r"[!#-\[\]-~]{1,255}"), "use ASCII with no spaces, quotes or backslashes"
)
_DOTTED = re.compile(r"[\w-]+(\.[\w-]+)+")


def compile_issuer(doc: IssuerDoc, roles: Collection[str], world: World) -> Issuer | None:
    report = world.report
    _check_url(doc.url, report)
    _check_tenant(doc, report)
    for form, prefix in ((_USER_PREFIX, doc.user_prefix), (_SCOPE_PREFIX, doc.scope_prefix)):
        if prefix is not None:
            has_form(form, prefix, report)
    audiences = [name for name in distinct(_listed(doc.audience), report) if has_form(NAME, name, report)]
    claims = replace(_claims(doc.claims, world) if doc.claims else Claims(), tenant=_path(doc.tenant.claim, report))
    role_map, user_when = _role_map(doc, roles, report), _user_when(doc.user_when, world)
    if user_when is None:
        return None
    return Issuer(
        url=str(doc.url),
        audiences=plain(sorted(audiences)),
        claims=claims,
        fixed_tenant=optional(doc.tenant.fixed),
        user_when=user_when,
        role_map=role_map,
        user_prefix=optional(doc.user_prefix),
        scope_prefix=str(doc.scope_prefix or ""),
    )


def _listed(value: Text | Names) -> Names:
    return (value,) if isinstance(value, Text) else value


def _check_url(url: Text, report: Report) -> None:
    if not is_secure_url(url) or "?" in url:
        help_line = "write an https URL with no user, query or fragment; http is only for loopback"
        report.error("bad-value", url, f"{ticked(url)} cannot be an issuer's URL", help_line)
    elif "/.well-known/" in url:
        help_line = f"write the issuer itself: {ticked(url.partition('/.well-known/')[0], 200)}"
        report.error("bad-value", url, "this is the URL of a discovery document", help_line)


def _check_tenant(doc: IssuerDoc, report: Report) -> None:
    tenant = doc.tenant
    if tenant.fixed is not None:
        has_form(NAME, tenant.fixed, report)
    if (tenant.fixed is None) == (tenant.claim is None) and not tenant.origin.lost:
        help_line = "write `{fixed: acme}` or `{claim: tenant_id}`"
        report.error("bad-value", doc.key_at("tenant"), "`tenant` takes either `fixed` or `claim`", help_line)


def _path(value: Text | Names | None, report: Report) -> ClaimPath | None:
    if value is None:
        return None
    if isinstance(value, Text) and _DOTTED.fullmatch(value):
        help_line = f"for a path write `[{value[:200].replace('.', ', ')}]`, and for this very name `[{value[:200]}]`"
        report.warning("dotted-claim", value, f"{ticked(value)} is read as one claim's name, not as a path", help_line)
    return plain(key for key in _listed(value) if has_form(NAME, key, report))


def _claims(doc: ClaimsDoc, world: World) -> Claims:
    report = world.report
    names = known(doc.attributes, world.guardrails.caller_attributes, report, "attribute", "callerAttributes")
    return Claims(
        user=_path(doc.user, report),
        client=_path(doc.client, report),
        scopes=_path(doc.scopes, report),
        service_scopes=_path(doc.service_scopes, report),
        roles=_path(doc.roles, report),
        org=_path(doc.org, report),
        attributes={str(name): path for name in names if (path := _path(doc.attributes[name], report))},
    )


def _role_map(doc: IssuerDoc, roles: Collection[str], report: Report) -> dict[str, tuple[str, ...]] | None:
    if doc.role_map is None:
        return None
    if doc.is_whole and (doc.claims is None or doc.claims.roles is None):
        help_line = "add `roles` under `claims`, with the claim that holds them"
        report.error("missing-key", doc.key_at("roleMap"), "`roleMap` has no roles to map", help_line)
    return {
        str(theirs): plain(sorted(known(_listed(ours), roles, report, "role"))) for theirs, ours in doc.role_map.items()
    }


def _user_when(source: Text, world: World) -> Expression | None:
    expression = Scope(world, {"claims": map_of(STRING, DYN)}).assume(source)
    if expression is not None and not expression.variables and expression.text != "false":
        help_line = "a client's own token could then run actions; test a claim that only a person's token has"
        world.report.warning("constant-condition", source, "`userWhen` does not look at `claims`", help_line)
    return expression
