"""What `revoke` and `restore` share: one subcommand for each kind of thing that can be switched off."""

from collections.abc import Callable
from typing import Any, get_args

import click

from capgate.policy.claims import TOKEN_ID_PREFIXES, jwt_id
from capgate.policy.identity import Revocation, RevocationKind
from capgate.store.tokens import token_id
from capgate.text import ticked
from capgate_cli import options

_OWNED = {
    "grant": ("CLIENT CODE...", "A client's grant of a capability."),
    "role": ("USER ROLE...", "A user's role."),
    "permission": ("USER PERMISSION...", "A user's permission, whichever role gives it."),
    "membership": ("USER ORG...", "A user's membership of an organisation."),
}
_WHOLE = {
    "token": ("TOKEN...", "A token, by its ID or by the token itself. A JWT's ID is `jti:` and its `jti`."),
    "client": ("CLIENT...", "Every token of a client."),
    "user": ("USER...", "Every token of a user."),
    "capability": ("CODE...", "A capability, in every version and for every client."),
}


def add_kinds(group: click.Group, action: Callable[..., None]) -> None:
    """`action` takes the revocations, and the options that it declares."""
    for kind in get_args(RevocationKind):
        group.add_command(_subcommand(kind, action))


def _subcommand(kind: RevocationKind, action: Callable[..., None]) -> click.Command:
    usage, summary = (_OWNED | _WHOLE)[kind]

    @click.command(kind, help=summary, params=list(reversed(getattr(action, "__click_params__", []))))
    @click.argument(
        "names", nargs=-1, required=True, metavar=usage, type=_token_id if kind == "token" else options.name
    )
    def subcommand(names: tuple[str, ...], **settings: Any) -> None:
        if kind in _WHOLE:
            action([Revocation(kind, name) for name in names], **settings)
        elif len(names) < 2:
            raise click.UsageError(f"a {kind} is named as {usage}")
        else:
            action([Revocation(kind, names[0], name) for name in names[1:]], **settings)

    return subcommand


def _token_id(text: str) -> str:
    if text.startswith(TOKEN_ID_PREFIXES) or "." not in text:
        return token_id(text) or options.name(text)
    import jwt  # Slow to import, and no other revocation needs it.

    try:
        return jwt_id(text, jwt.decode(text, options={"verify_signature": False}))
    except (jwt.PyJWTError, ValueError):
        raise ValueError("this is not a whole JWT; to name one by its `jti`, put `jti:` before that") from None


def described(revocation: Revocation) -> str:
    kind, subject, name = revocation
    return f"{kind} {ticked(name)} of {ticked(subject)}" if name else f"{kind} {ticked(subject)}"
