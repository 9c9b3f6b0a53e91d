"""Fetching an identity provider's signing keys, within a fixed time and size."""

import asyncio
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2
from jwt import PyJWK, PyJWTError

from capgate.snapshot.urls import is_secure_url
from capgate.text import ticked
from capgate.values.canonical import JsonObject

FETCH_SECONDS = 5.0
MAX_DOCUMENT_BYTES = 1 << 20
MAX_KEYS = 200

# Only asymmetric ones: with a shared secret, whoever can verify a token can also make one.
_ALGORITHMS_OF_KEY = {
    "RSA": ("RS256", "RS384", "RS512", "PS256", "PS384", "PS512"),
    "EC P-256": ("ES256",),
    "EC P-384": ("ES384",),
    "EC P-521": ("ES512",),
    "OKP Ed25519": ("EdDSA",),
    "OKP Ed448": ("EdDSA",),
}
ALGORITHMS = frozenset[str]().union(*_ALGORITHMS_OF_KEY.values())


class ProviderError(Exception):
    """Its message is ours, and may be logged."""


@dataclass(frozen=True)
class KeySet:
    issuer: str
    """As the provider spells it, which its tokens must too."""
    keys: dict[tuple[str, str], PyJWK]
    """By algorithm and published text, so that a key is known again in the next set only if it is unchanged."""


async def fetch_keys(base_url: str) -> KeySet:
    """Raises ProviderError."""
    try:
        async with asyncio.timeout(FETCH_SECONDS), await asyncio.to_thread(_http_client, base_url) as http:
            issuer, keys_url = await _discover(http, base_url)
            document = await _get_object(http, keys_url)
    except TimeoutError:
        raise ProviderError(f"no answer within {FETCH_SECONDS:g} seconds") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError) as error:
        raise ProviderError(f"the request failed with {type(error).__name__}") from None
    published = document and document.get("keys")
    if not isinstance(published, list) or len(published) > MAX_KEYS:
        raise ProviderError(f"{ticked(keys_url, 200)} does not give a set of at most {MAX_KEYS} keys")
    return KeySet(issuer, await asyncio.to_thread(_signing_keys, published))


def _http_client(base_url: str) -> httpx2.AsyncClient:
    """Blocks while it reads the certificate store. Plain http is on loopback, and so never goes through a proxy."""
    headers = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": "capgate"}
    return httpx2.AsyncClient(headers=headers, timeout=None, trust_env=base_url.startswith("https:"))


async def _discover(http: httpx2.AsyncClient, base_url: str) -> tuple[str, str]:
    """The issuer and the URL of its keys, by OpenID Connect Discovery or else RFC 8414."""
    parts = urlsplit(base_url)
    for url in (
        f"{base_url}/.well-known/openid-configuration",
        f"{parts.scheme}://{parts.netloc}/.well-known/oauth-authorization-server{parts.path}",
    ):
        match await _get_object(http, url):
            case {"issuer": str(issuer), "jwks_uri": str(keys_url)}:
                if issuer.removesuffix("/") != base_url:
                    raise ProviderError(f"its discovery document is for another issuer, {ticked(issuer, 200)}")
                if not is_secure_url(keys_url) or urlsplit(keys_url).scheme not in ("https", parts.scheme):
                    raise ProviderError("its `jwks_uri` is not an https URL")
                return issuer, keys_url
    raise ProviderError("it has no discovery document with `issuer` and `jwks_uri`")


async def _get_object(http: httpx2.AsyncClient, url: str) -> JsonObject | None:
    """None if there is no JSON object at the URL. Redirects are not followed."""
    body = bytearray()
    async with http.stream("GET", url) as response:
        if response.status_code >= 500 or response.status_code == 429:
            raise ProviderError(f"{ticked(url, 200)} answered HTTP {response.status_code}")
        if response.status_code != 200:
            return None
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > MAX_DOCUMENT_BYTES:
                raise ProviderError(f"{ticked(url, 200)} is larger than {MAX_DOCUMENT_BYTES:,} bytes")
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        return None
    return document if isinstance(document, dict) else None


def _signing_keys(published: list[Any]) -> dict[tuple[str, str], PyJWK]:
    keys = {}
    for jwk in published:
        # One key that cannot be used must not take the others with it.
        with suppress(PyJWTError, ValueError, TypeError):
            for algorithm in _algorithms_of(jwk):
                key = PyJWK(jwk, algorithm)
                if not key.Algorithm.check_key_length(key.key):
                    keys[algorithm, json.dumps(jwk, sort_keys=True)] = key
    return keys


def _algorithms_of(jwk: object) -> Iterator[str]:
    """None for a key that is for encryption, or whose private half was published with it."""
    if not isinstance(jwk, dict) or "d" in jwk:
        return
    if jwk.get("use", "sig") == "sig" and "verify" in jwk.get("key_ops", ["verify"]):
        kind = "RSA" if jwk.get("kty") == "RSA" else f"{jwk.get('kty')} {jwk.get('crv')}"
        yield from (each for each in _ALGORITHMS_OF_KEY.get(kind, ()) if jwk.get("alg", each) == each)
