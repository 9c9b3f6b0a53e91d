"""Cursors, prompt states and keyed fingerprints, all from one secret."""

import base64
import hmac
import json
import os
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from capgate.errors import SetupError

SHORTEST_SECRET = 32
_NONCE_BYTES = 12

# ASCII, so that even text which is not valid Unicode has one spelling.
_spell = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=repr).encode


def _pack_bytes(value: bytes) -> dict[str, str]:
    return {"$bytes": value.hex()}


def _unpack_bytes(value: dict[str, Any]) -> object:
    return bytes.fromhex(value["$bytes"]) if "$bytes" in value else value


_pack = json.JSONEncoder(separators=(",", ":"), default=_pack_bytes).encode
_unpack = json.JSONDecoder(object_hook=_unpack_bytes).decode


class Sealer:
    def __init__(self, secret: str) -> None:
        if len(secret) < SHORTEST_SECRET:
            raise SetupError(f"the secret (CAPGATE_SECRET) must have at least {SHORTEST_SECRET} characters")
        self._cipher = AESGCM(hmac.digest(secret.encode(), b"capgate/seal", "sha256"))
        self._fingerprint_key = hmac.digest(secret.encode(), b"capgate/fingerprint", "sha256")

    def seal(self, content: object, bound_to: object) -> str:
        """Encrypted and authenticated, and opened only with an equal `bound_to`."""
        nonce = os.urandom(_NONCE_BYTES)
        sealed = self._cipher.encrypt(nonce, _pack(content).encode(), _spell(bound_to).encode())
        return _text(nonce + sealed)

    def open(self, text: str, bound_to: object) -> Any:
        """None for anything that `seal` did not make."""
        try:
            data = base64.urlsafe_b64decode(text + "==")
            if _text(data) != text:
                return None
            nonce, sealed = data[:_NONCE_BYTES], data[_NONCE_BYTES:]
            return _unpack(self._cipher.decrypt(nonce, sealed, _spell(bound_to).encode()).decode())
        except (ValueError, InvalidTag):
            return None

    def fingerprint(self, value: object) -> str:
        """Keyed, so that a stored one cannot be used to guess the value."""
        return hmac.digest(self._fingerprint_key, _spell(value).encode(), "sha256").hex()


def _text(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
