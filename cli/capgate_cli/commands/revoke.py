from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from capgate.errors import SetupError
from capgate.policy.claims import TOKEN_ID_PREFIXES
from capgate.policy.identity import Revocation
from capgate.policy.scopes import CAPABILITY_CODE
from capgate.runtime.clock import system_clock
from capgate.snapshot.snapshot import Content, load_snapshot
from capgate.store import revocations, tokens
from capgate.store.database import Session
from capgate.text import listed, suggestion, ticked
from capgate_cli import options
from capgate_cli.output import echo_json, echo_table, note
from capgate_cli.running import in_database
from capgate_cli.switches import add_kinds, described


@click.group("revoke")
def command() -> None:
    """Switch something off. The next request fails on every server, as does a call that awaits confirmation."""


@options.database_option()
@options.snapshot_option("If this snapshot exists, a name that it lacks gets a warning.")
def _revoke(wanted: list[Revocation], database: str, snapshot_path: Path) -> None:
    for kind, subject, name in wanted:
        if kind in ("capability", "grant"):
            _require_code(name or subject)

    async def work(session: Session) -> list[bool]:
        for kind, subject, _ in wanted:
            # Nothing records which tokens an identity provider has issued.
            if kind == "token" and not (subject.startswith(TOKEN_ID_PREFIXES) or await tokens.exists(session, subject)):
                raise SetupError(
                    "there is no such token, and nothing was revoked; `capgate token list` shows the IDs, "
                    "and a JWT's is `jti:` and its `jti`"
                )
        return [await revocations.revoke(session, revocation, system_clock()) for revocation in wanted]

    for revocation, is_new in zip(wanted, in_database(database, work, write=True), strict=True):
        click.echo(f"{'Revoked' if is_new else 'Already revoked:'} {described(revocation)}")
    # Afterwards, and only as a warning: nothing may stand in the way of the kill switch.
    with suppress(SetupError):
        content = load_snapshot(snapshot_path).content
        for revocation in wanted:
            for noun, name, known in _names(revocation, content):
                if noun == "role" and (roles := _mapped_roles(name, content)):
                    note(
                        f"an Issuer's `roleMap` turns {ticked(name)} into {listed(roles)}, which the user keeps; "
                        "revoke the Role by its own name",
                        label="warning",
                    )
                elif name not in known:
                    note(
                        f"{snapshot_path} has no {noun} {ticked(name)}; {suggestion(name, known) or 'check it'}",
                        label="warning",
                    )


def _require_code(text: str) -> None:
    """Anything else would be recorded, and stop nothing."""
    if not CAPABILITY_CODE.fullmatch(text):
        bare = text.partition("@")[0]
        example = ticked(bare, 128) if CAPABILITY_CODE.fullmatch(bare) else "such as `shop.order.refund`"
        raise click.UsageError(
            f"{ticked(text)} is not a capability code, and nothing was revoked; "
            f"the bare code, {example}, revokes all versions"
        )


def _mapped_roles(name: str, content: Content) -> list[str]:
    """The other Roles that a provider's role of this name gives."""
    return sorted({role for each in content.issuers.values() for role in (each.role_map or {}).get(name, ())} - {name})


def _names(revocation: Revocation, content: Content) -> Iterator[tuple[str, str, set[str]]]:
    known = {
        "client": set(content.clients),
        "user": set(content.users),
        "capability": {reference.partition("@")[0] for reference in content.capabilities},
        "role": set(content.roles),
        "permission": set[str]().union(*content.roles.values()),
        "membership": set[str]().union(*(user.orgs for user in content.users.values())),
    }
    if content.issuers:  # Their people and organisations are in no manifest.
        del known["user"], known["membership"]
    kind, subject, name = revocation
    nouns = ("client", "capability") if kind == "grant" else ("user", kind) if name else (kind,)
    for noun, text in zip(nouns, (subject, name), strict=False):
        if noun in known:
            yield noun, text, known[noun]


add_kinds(command, _revoke)


@command.command("list")
@options.database_option()
@options.format_option("text", "json")
def list_revocations(database: str, output_format: str) -> None:
    """Show everything that is switched off."""
    entries = in_database(database, revocations.entries)
    if output_format == "json":
        echo_json([revocation._asdict() | {"since": since} for revocation, since in entries.items()])
    else:
        echo_table(
            ["KIND", "SUBJECT", "NAME", "SINCE"], [[*revocation, since] for revocation, since in entries.items()]
        )
