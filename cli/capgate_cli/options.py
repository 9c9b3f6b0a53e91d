"""Options and value types that several commands share."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

import click

from capgate.text import printable, ticked
from capgate.values import times

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_SNAPSHOT = Path("build/snapshot.json")


def database_option(*, required: bool = True) -> Callable[[F], F]:
    return click.option(
        "--database",
        envvar="CAPGATE_DATABASE",
        show_envvar=True,
        required=required,
        metavar="URL",
        help="The database, such as sqlite:///shop.db, postgresql://host/shop or mysql://host/shop.",
    )


def snapshot_option(purpose: str) -> Callable[[F], F]:
    return click.option(
        "--snapshot",
        "snapshot_path",
        envvar="CAPGATE_SNAPSHOT",
        show_envvar=True,
        type=click.Path(dir_okay=False, path_type=Path),
        default=DEFAULT_SNAPSHOT,
        show_default=True,
        help=purpose,
    )


def format_option(*formats: str) -> Callable[[F], F]:
    return click.option("--format", "output_format", type=click.Choice(formats), default=formats[0], show_default=True)


def name(text: str) -> str:
    """As in manifests. A stray space would otherwise make a revocation miss its target."""
    if not 0 < len(text) <= 255 or text != text.strip() or printable(text) != text:
        raise ValueError(f"{ticked(text)} is not a name: use 1 to 255 visible characters, with no space at either end")
    return text


def http_url(text: str) -> str:
    parts = urlsplit(text)
    is_plain = parts.hostname and parts.port != 0 and not (parts.username or parts.query or parts.fragment)
    if parts.scheme not in ("http", "https") or not is_plain:
        raise ValueError("expected a URL such as https://hub.example.com/mcp, with no user, query or fragment")
    return text


def duration(text: str) -> timedelta:
    length = times.parse_duration(text)
    if not timedelta() < length <= timedelta(days=3650):
        raise ValueError("expected a duration from `1s` to `3650d`")
    return length


def moment(text: str) -> datetime:
    """A date, a timestamp (UTC unless it has an offset), or a duration before now."""
    for parse in (times.parse_date, times.parse_timestamp):
        try:
            return parse(text, None)
        except (ValueError, OverflowError):
            continue
    try:
        return datetime.now(UTC) - duration(text)
    except ValueError:
        raise ValueError(
            "expected a date (2030-01-31), a timestamp (2030-01-31T14:30:00Z) or an age (2h, 7d)"
        ) from None
