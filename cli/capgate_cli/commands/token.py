from datetime import timedelta
from pathlib import Path

import click

from capgate.errors import SetupError
from capgate.policy.identity import NO_REVOCATIONS, Identity
from capgate.policy.scopes import ALL_SCOPES, is_scope
from capgate.runtime.clock import system_clock
from capgate.snapshot.snapshot import Content, load_snapshot
from capgate.store import revocations, tokens
from capgate.store.database import Session
from capgate.text import listed, suggestion, ticked
from capgate_cli import options
from capgate_cli.output import echo_json, echo_table, note
from capgate_cli.running import in_database


def scope(text: str) -> str:
    if not is_scope(text):
        raise ValueError(
            "expected `capability:*`, or `capability:discover`, `:read` or `:invoke` with an optional `:CODE`"
        )
    return text


@click.group("token")
def command() -> None:
    """Issue and list built-in bearer tokens."""


@command.command()
@options.database_option()
@click.option("--client", required=True, type=options.name)
@click.option("--user", type=options.name, help="The person who delegates to the client.")
@click.option("--service", is_flag=True, help="The client acts for itself, and can run no action.")
@click.option("--org", type=options.name, help="The active organisation; by default the user's only one.")
@click.option("--scope", "scopes", type=scope, multiple=True, default=[ALL_SCOPES], show_default=True)
@click.option("--ttl", type=options.duration, default="1h", show_default=True, help="How long the token lasts.")
@options.snapshot_option("If this snapshot exists, the names are checked against it.")
def issue(
    database: str,
    client: str,
    user: str | None,
    service: bool,
    org: str | None,
    scopes: tuple[str, ...],
    ttl: timedelta,
    snapshot_path: Path,
) -> None:
    """Print a new bearer token and nothing else. Only its hash is stored."""
    if service == (user is not None):
        raise click.UsageError("give exactly one of --user and --service")
    identity = Identity(client=client, user=user, org=org, scopes=scopes)
    if snapshot_path.exists():
        _check_names(identity, load_snapshot(snapshot_path).content, snapshot_path)
    now = system_clock()
    click.echo(in_database(database, lambda session: tokens.issue(session, identity, now, now + ttl), write=True))


def _check_names(identity: Identity, content: Content, path: Path) -> None:
    def unknown(noun: str, name: str, known: list[str]) -> SetupError:
        hint = f" ({likely})" if (likely := suggestion(name, known)) else ""
        return SetupError(f"{path} has no {noun} {ticked(name)}{hint}; if it is new, run `capgate compile` first")

    client = content.clients.get(identity.client)
    if client is None:
        raise unknown("client", identity.client, list(content.clients))
    name = identity.user or client.service_user
    if name is None:
        raise SetupError(
            f"{ticked(client.name)} has no `serviceUser` in {path}, so it cannot act for itself; "
            "add one, and run `capgate compile`"
        )
    if name not in content.users:
        raise unknown("user", name, list(content.users))
    orgs = content.users[name].orgs
    if identity.org is not None and identity.org not in orgs:
        note(f"{ticked(name)} is not a member of {ticked(identity.org)}, so calls will be refused", label="warning")
    elif identity.org is None and len(orgs) > 1:
        note(f"the token has no active organisation; --org takes {listed(orgs)}", label="warning")


@command.command("list")
@options.database_option()
@options.format_option("text", "json")
def list_tokens(database: str, output_format: str) -> None:
    """Show the tokens that are neither expired nor revoked. `capgate revoke token` takes the ID."""

    async def live(session: Session) -> list[Identity]:
        revoked = await revocations.current(session, NO_REVOCATIONS)
        return [
            each
            for each in await tokens.unexpired(session, system_clock())
            if not revoked.of("token", each.token_id or "")
        ]

    rows = [
        {
            "id": each.token_id,
            "client": each.client,
            "user": each.user,
            "org": each.org,
            "scopes": " ".join(each.scopes),
            "expires": f"{each.expires:%Y-%m-%dT%H:%M:%SZ}",
        }
        for each in in_database(database, live)
    ]
    if output_format == "json":
        echo_json(rows)
    else:
        echo_table(["ID", "CLIENT", "USER", "ORG", "SCOPES", "EXPIRES"], [list(row.values()) for row in rows])
