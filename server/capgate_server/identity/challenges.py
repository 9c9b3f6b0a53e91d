"""Telling a client where to get a token: `WWW-Authenticate` challenges, and the metadata of RFC 9728."""

import re
from collections.abc import Iterable
from urllib.parse import quote, urlsplit

from starlette.datastructures import Headers
from starlette.types import Scope

from capgate.policy.identity import Identity
from capgate.policy.scopes import OPERATIONS, Operation, scope_for
from capgate.snapshot.model import Issuer
from capgate.values.canonical import JsonObject
from capgate_server.identity.resolver import Resolver
from capgate_server.settings import Settings

_WELL_KNOWN = "/.well-known/oauth-protected-resource"
_HOST = re.compile(r"([A-Za-z0-9._-]{1,255}|\[::1\])(:[0-9]{1,5})?")


def _scopes(issuers: Iterable[Issuer]) -> list[str]:
    """Those of the first issuer, which is the one that clients pick."""
    prefix = next((issuer.scope_prefix for issuer in issuers), "")
    return [prefix + scope_for(operation) for operation in OPERATIONS]


class Challenges:
    def __init__(self, resolver: Resolver, settings: Settings) -> None:
        self._resolver = resolver
        self._settings = settings
        public_path = urlsplit(settings.public_url or "").path.rstrip("/")
        self._metadata_paths = {_WELL_KNOWN + path for path in ("", "/mcp", public_path)}

    def unauthenticated(self, request: Scope, *, had_token: bool) -> str:
        issuers = self._resolver.issuers().values()
        return self._challenge(request, "invalid_token" if had_token else None, _scopes(issuers) if issuers else [])

    def insufficient_scope(self, request: Scope, identity: Identity, operation: Operation, code: str | None) -> str:
        """A provider may define only the general scopes, and would fail a login that asks for another."""
        narrow = tuple(f"{scope_for(each)}:" for each in OPERATIONS)
        knows_codes = identity.issuer is None or any(scope.startswith(narrow) for scope in identity.scopes)
        needed = scope_for(operation, code if knows_codes else None)
        prefix = identity.issuer.scope_prefix if identity.issuer else ""
        return self._challenge(request, "insufficient_scope", [prefix + needed])

    def metadata(self, request: Scope) -> JsonObject | None:
        """None if the request is not for it, or no issuer is trusted."""
        if request["path"] not in self._metadata_paths or not (issuers := self._resolver.issuers()):
            return None
        return {
            "resource": self._resource(request),
            "authorization_servers": list(issuers),
            "scopes_supported": _scopes(issuers.values()),
            "bearer_methods_supported": ["header"],
            "resource_name": "capgate",
        }

    def _challenge(self, request: Scope, error: str | None, scopes: list[str]) -> str:
        parameters = {"error": error, "scope": " ".join(scopes)}
        if self._resolver.issuers():
            parts = urlsplit(self._resource(request))
            url = f"{parts.scheme}://{parts.netloc}{_WELL_KNOWN}{parts.path.rstrip('/')}"
            parameters["resource_metadata"] = quote(url, safe=":/[]%")
        return ("Bearer " + ", ".join(f'{name}="{value}"' for name, value in parameters.items() if value)).rstrip()

    def _resource(self, request: Scope) -> str:
        """A client refuses metadata for any URL but the one that it used, such as `localhost` for `127.0.0.1`."""
        if self._settings.public_url:
            return self._settings.public_url
        host = Headers(scope=request).get("host", "")
        return f"http://{host if _HOST.fullmatch(host) else self._settings.url_host}/mcp"
