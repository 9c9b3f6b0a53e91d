"""Checking a JWT access token. Every refusal is UNAUTHENTICATED, with a rule that tells the operator why."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import jwt
from jwt.types import Options

from capgate.errors import CallError
from capgate.policy.identity import unauthenticated
from capgate.snapshot.model import Issuer
from capgate_server.identity.discovery import ALGORITHMS, KeySet
from capgate_server.identity.provider import Provider, key_not_looked_for

MAX_TOKEN_LENGTH = 32_768
# A provider whose clock is ahead makes tokens that start in our future. Expiry gets no such grace.
CLOCK_SKEW = timedelta(seconds=30)

_ACCESS_TYPE = "at+jwt"
_MARKS_OF_OTHER_TOKENS = ("nonce", "at_hash", "c_hash", "s_hash", "events")
# Times are checked against the service's clock instead, and names when they are mapped.
_OPTIONS: Options = {
    "verify_exp": False,
    "verify_nbf": False,
    "verify_iat": False,
    "verify_sub": False,
    "verify_jti": False,
}


@dataclass(frozen=True)
class Unverified:
    text: str
    header: dict[str, Any]
    claims: dict[str, Any]


def parse(token: str) -> Unverified:
    if len(token) > MAX_TOKEN_LENGTH:
        raise unauthenticated("token-too-long")
    try:
        parts = jwt.decode_complete(token, options={"verify_signature": False})
    except (jwt.PyJWTError, ValueError, RecursionError):
        raise unauthenticated("token-malformed") from None
    return Unverified(token, parts["header"], parts["payload"])


def check_form(token: Unverified, now: datetime) -> datetime:
    """What needs no key, and so is refused without asking the provider. Returns the expiry."""
    if str(token.header.get("alg")) not in ALGORITHMS:
        raise unauthenticated("token-algorithm")
    if not _is_access_token(token):
        raise unauthenticated("token-type")
    if "cnf" in token.claims:  # It is valid only with a proof of possession, which is not checked here.
        raise unauthenticated("token-sender-constrained")
    expires = _moment(token.claims.get("exp"))
    if now >= expires:
        raise unauthenticated("token-expired")
    if "nbf" in token.claims and now + CLOCK_SKEW < _moment(token.claims["nbf"]):
        raise unauthenticated("token-not-yet-valid")
    return expires


def _is_access_token(token: Unverified) -> bool:
    """Not an ID, refresh or logout token, as far as that can be told: providers sign them all with one key."""
    claims = token.claims
    media_type = str(token.header.get("typ", "jwt")).lower().removeprefix("application/")
    if media_type != "jwt":
        return media_type == _ACCESS_TYPE
    for name in ("typ", "token_use"):  # Keycloak's and Cognito's own marks
        if (stated := str(claims.get(name) or "jwt").lower()) != "jwt":
            return stated in ("bearer", "access", _ACCESS_TYPE)
    return not any(name in claims for name in _MARKS_OF_OTHER_TOKENS)


def _moment(seconds: object) -> datetime:
    try:
        if isinstance(seconds, int | float) and not isinstance(seconds, bool):
            return datetime.fromtimestamp(seconds, UTC)
    except (ValueError, OverflowError, OSError):
        pass
    raise unauthenticated("token-times")


async def verify(token: Unverified, issuer: Issuer, provider: Provider) -> tuple[str, str]:
    """Check signature, issuer and audience. Returns the key's place in the provider's set."""
    if place := _verifying_key(token, issuer, await provider.keys()):
        return place
    keys, are_fresh = await provider.newer_keys()
    if place := _verifying_key(token, issuer, keys):
        return place
    # A 401 makes a client throw its token away, so it needs keys that are newer than the token.
    if are_fresh or _predates_keys(token, provider):
        raise unauthenticated("token-key-unknown")
    raise key_not_looked_for()


def _predates_keys(token: Unverified, provider: Provider) -> bool:
    """So that all the holders of a withdrawn key's tokens are sent to sign in, not one for each fetch."""
    try:
        return provider.fetched_after(_moment(token.claims.get("iat")) + CLOCK_SKEW)
    except (CallError, OverflowError):
        return False


def _verifying_key(token: Unverified, issuer: Issuer, known: KeySet) -> tuple[str, str] | None:
    """None if the token may be signed with a newer key. Keys and URLs in its own header are never used."""
    algorithm, key_id = token.header["alg"], token.header.get("kid")
    named = {place: key for place, key in known.keys.items() if key_id in (None, key.key_id)}
    for place, key in named.items():
        if key.algorithm_name != algorithm:
            continue
        try:
            jwt.decode(token.text, key, [algorithm], _OPTIONS, audience=issuer.audiences, issuer=known.issuer)
        except jwt.InvalidSignatureError:
            continue
        except jwt.InvalidIssuerError:
            raise unauthenticated("token-issuer") from None
        except (jwt.InvalidAudienceError, jwt.MissingRequiredClaimError):
            raise unauthenticated("token-audience") from None
        except jwt.PyJWTError:
            raise unauthenticated("token-malformed") from None
        return place
    if named and key_id is not None:
        raise unauthenticated("token-signature")
    return None
