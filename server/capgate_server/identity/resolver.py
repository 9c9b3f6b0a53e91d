"""From a bearer token to an identity, under the snapshot that is being served."""

import asyncio
import hashlib
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import NamedTuple

from capgate.policy.claims import identity_of, jwt_id
from capgate.policy.identity import Identity, Revocations, unauthenticated
from capgate.runtime.service import Service
from capgate.snapshot.model import Issuer
from capgate.snapshot.snapshot import Snapshot
from capgate.store.tokens import token_id
from capgate_server.identity import access_tokens
from capgate_server.identity.provider import Provider
from capgate_server.identity.trust import check_defined, trusted_issuers
from capgate_server.settings import Settings

_MOST_REMEMBERED = 10_000
_CHECK_KEYS_EVERY_SECONDS = 10


class _Verified(NamedTuple):
    identity: Identity
    provider: Provider
    key: tuple[str, str]


@dataclass(frozen=True)
class _Trust:
    """What holds for one snapshot. Issuers and providers are by base URL."""

    snapshot: Snapshot
    issuers: dict[str, Issuer]
    providers: dict[str, Provider]
    verified: OrderedDict[bytes, _Verified] = field(default_factory=OrderedDict)
    """By the token's hash. Expiry and revocations are checked on each request, with the caller's authority."""


class Resolver:
    def __init__(self, service: Service, settings: Settings) -> None:
        self._service = service
        self._settings = settings
        check_defined(service.catalog.snapshot, settings.issuers)
        self._trust = self._trust_in(service.catalog.snapshot, {})

    def _trust_in(self, snapshot: Snapshot, providers: dict[str, Provider]) -> _Trust:
        issuers = {each.base_url: each for each in trusted_issuers(snapshot, self._settings.issuers).values()}
        return _Trust(
            snapshot, issuers, {url: providers.get(url) or Provider(url, self._service.clock) for url in issuers}
        )

    def _current(self) -> _Trust:
        if self._trust.snapshot is not (snapshot := self._service.catalog.snapshot):
            self._trust = self._trust_in(snapshot, self._trust.providers)
        return self._trust

    async def __call__(self, token: str) -> tuple[Identity, Revocations]:
        """Raises UNAUTHENTICATED for a bad token, and AUTHORIZATION_UNAVAILABLE if it cannot tell."""
        credentials = self._service.credentials
        if not self._settings.issuers:
            return await credentials.verify(token)
        if token_id(token):
            if not self._settings.built_in_tokens:
                raise unauthenticated("built-in-tokens-off")
            return await credentials.verify(token)
        while True:
            trust = self._current()
            identity = await self._from_jwt(token, trust)
            revoked = await credentials.revocations()
            if trust is self._current():  # Or else a reload came meanwhile.
                return identity, revoked

    async def _from_jwt(self, text: str, trust: _Trust) -> Identity:
        digest = hashlib.sha256(text.encode()).digest()
        if (known := trust.verified.get(digest)) and known.key in (await known.provider.keys()).keys:
            return known.identity
        token = access_tokens.parse(text)
        url = str(token.claims.get("iss")).removesuffix("/")
        if url not in trust.issuers:
            raise unauthenticated("token-issuer")
        issuer, provider = trust.issuers[url], trust.providers[url]
        expires = access_tokens.check_form(token, self._service.clock())
        key = await access_tokens.verify(token, issuer, provider)
        identity = identity_of(trust.snapshot, issuer, token.claims, jwt_id(text, token.claims), expires)
        trust.verified[digest] = _Verified(identity, provider, key)
        if len(trust.verified) > _MOST_REMEMBERED:
            trust.verified.popitem(last=False)
        return identity

    def issuers(self) -> dict[str, Issuer]:
        """By URL, as the provider spells it once that is known."""
        trust = self._current()
        return {
            keys.issuer if (keys := trust.providers[url].latest) else issuer.url: issuer
            for url, issuer in trust.issuers.items()
        }

    def unavailable(self) -> list[str]:
        """The names of the issuers whose last fetch failed, or that the snapshot no longer has."""
        trust = self._current()
        issuers = trust.snapshot.content.issuers
        return [
            name
            for name in self._settings.issuers
            if name not in issuers or trust.providers[issuers[name].base_url].problem
        ]

    async def keep_keys_fresh(self) -> None:
        """Runs until it is cancelled. So no request waits for keys, and an idle server sees a key withdrawn too."""
        try:
            while True:
                for provider in self._current().providers.values():
                    provider.refresh_if_due()
                await asyncio.sleep(_CHECK_KEYS_EVERY_SECONDS)
        finally:
            fetches = [fetch for provider in self._trust.providers.values() if (fetch := provider.close())]
            await asyncio.gather(*fetches, return_exceptions=True)
