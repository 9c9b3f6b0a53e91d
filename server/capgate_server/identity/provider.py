"""One identity provider's keys over time: fetched once for all requests, kept through an outage, and rotated."""

import asyncio
import logging
from datetime import datetime, timedelta

from capgate.errors import CallError, ErrorCode
from capgate.runtime.clock import Clock
from capgate.runtime.logs import log_event
from capgate_server.identity.discovery import KeySet, ProviderError, fetch_keys

REFRESH_AFTER = timedelta(minutes=5)
DISTRUST_AFTER = timedelta(hours=1)
RETRY_AFTER = timedelta(seconds=1)
BETWEEN_SEARCHES = timedelta(seconds=5)


def _unavailable() -> CallError:
    message = "The identity provider's keys cannot be fetched now. Try again."
    return CallError(ErrorCode.AUTHORIZATION_UNAVAILABLE, message, rule="issuer-unavailable")


def key_not_looked_for() -> CallError:
    message = "The token's key is not known yet, and will be looked for in a few seconds. Try again."
    return CallError(ErrorCode.AUTHORIZATION_UNAVAILABLE, message, rule="token-key-pending")


class Provider:
    def __init__(self, base_url: str, clock: Clock) -> None:
        self._url = base_url
        self._clock = clock
        self._fetching: asyncio.Task[None] | None = None
        self._fetched: datetime | None = None
        self._failed: datetime | None = None
        self._searched: datetime | None = None
        self.latest: KeySet | None = None
        self.problem: str | None = None
        """Why the last fetch failed, if it did."""

    def _within(self, length: timedelta, moment: datetime | None) -> bool:
        """Either way, so that a clock that is set back cannot freeze the keys."""
        return moment is not None and abs(self._clock() - moment) < length

    def refresh_if_due(self) -> None:
        """In the background."""
        if self.problem or not self._within(REFRESH_AFTER, self._fetched):
            self._begin_fetch()

    async def keys(self) -> KeySet:
        """Waits for the provider only if there are no keys that can still be trusted."""
        if not self._within(REFRESH_AFTER, self._fetched):
            self._begin_fetch()
            if not self._within(DISTRUST_AFTER, self._fetched):
                await self._fetch_ended()
        if self.latest is None or not self._within(DISTRUST_AFTER, self._fetched):
            raise _unavailable()
        return self.latest

    async def newer_keys(self) -> tuple[KeySet, bool]:
        """For a token whose key is unknown. Anyone can send such tokens, so few of them cause a fetch.

        Also says whether this one did: only then are the keys sure to be newer than the token.
        """
        is_own = False
        if self._fetching is None and (self.problem or not self._within(BETWEEN_SEARCHES, self._searched)):
            self._searched = self._clock()
            self._begin_fetch()
            is_own = True
        await self._fetch_ended()
        if self.latest is None or self.problem:
            raise _unavailable()
        return self.latest, is_own

    def fetched_after(self, moment: datetime) -> bool:
        return self._fetched is not None and self._fetched > moment

    def close(self) -> asyncio.Task[None] | None:
        """Returns the fetch that it has cancelled."""
        if self._fetching:
            self._fetching.cancel()
        return self._fetching

    def _begin_fetch(self) -> None:
        if self._fetching is None and not self._within(RETRY_AFTER, self._failed):
            self._fetching = asyncio.create_task(self._fetch())

    async def _fetch_ended(self) -> None:
        if self._fetching:
            await asyncio.wait([self._fetching])  # Unlike a plain await, a request that is cancelled leaves it running.

    async def _fetch(self) -> None:
        try:
            fetched = await fetch_keys(self._url)
            is_news = self.problem or self.latest is None or self.latest.keys.keys() != fetched.keys.keys()
            self.latest = fetched  # Even an empty set: it withdraws every key.
            if not fetched.keys:
                raise ProviderError("it publishes no usable signing key")
            self._fetched, self._failed, self.problem = self._clock(), None, None
            if is_news:
                log_event("issuer_keys_loaded", level=logging.INFO, issuer=self._url)
        except Exception as error:  # Whatever it is, it has to count as a failure, or each request would fetch again.
            problem = str(error) if isinstance(error, ProviderError) else type(error).__name__
            if problem != self.problem:
                log_event("issuer_unavailable", level=logging.ERROR, issuer=self._url, reason=problem)
            self._failed, self.problem = self._clock(), problem
        finally:
            self._fetching = None
