"""The URL options that are capgate's own, and the same on every database server."""

from dataclasses import dataclass, fields
from typing import Self

from sqlalchemy import URL

from capgate.errors import SetupError
from capgate.text import ticked

_LARGEST = 3600


@dataclass(frozen=True, kw_only=True)
class Options:
    """Time-outs are in seconds."""

    pool_size: int = 10
    connect_timeout: int = 5
    lock_timeout: int = 5
    statement_timeout: int = 15

    @classmethod
    def taken_from(cls, url: URL) -> tuple[Self, URL]:
        """The options, and the URL without them."""
        given = {each.name: url.query[each.name] for each in fields(cls) if each.name in url.query}
        numbers = {}
        for name, text in given.items():
            if not (isinstance(text, str) and text.isdecimal() and len(text) < 9 and 1 <= int(text) <= _LARGEST):
                raise SetupError(f"{ticked(name)} in the database URL must be a whole number from 1 to {_LARGEST}")
            numbers[name] = int(text)
        return cls(**numbers), url.difference_update_query(given)

    @property
    def silence_timeout(self) -> int:
        """How long one end waits for the other before it gives the connection up."""
        return max(self.statement_timeout, self.lock_timeout) + self.connect_timeout
