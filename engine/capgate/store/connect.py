"""From an ordinary database URL to a `Database`."""

from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from capgate.errors import SetupError
from capgate.store.database import Database
from capgate.store.sqlite.database import SqliteDatabase
from capgate.text import ticked


async def connect(url: str, *, create: bool = False) -> Database:
    """No message repeats the URL, which may hold a password."""
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise SetupError("the database is not given as a URL; write it like sqlite:///shop.db") from None
    if parsed.get_backend_name() != "sqlite":
        raise SetupError(f"{ticked(parsed.get_backend_name())} databases are not supported; use sqlite:///FILE")
    return await SqliteDatabase.open(parsed, create=create)
