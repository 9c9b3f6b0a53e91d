"""An identity provider on loopback that signs whatever a test asks for, and the sample shop trusting it."""

import asyncio
import functools
import json
from contextlib import asynccontextmanager
from uuid import uuid4

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

AUDIENCE = "https://hub.example.com/mcp"
OPENID = "/.well-known/openid-configuration"


@functools.cache
def private_key(name, algorithm="RS256", bits=2048):
    if algorithm == "EdDSA":
        return ed25519.Ed25519PrivateKey.generate()
    if algorithm.startswith("ES"):
        return ec.generate_private_key(
            {"ES256": ec.SECP256R1, "ES384": ec.SECP384R1, "ES512": ec.SECP521R1}[algorithm]()
        )
    return rsa.generate_private_key(65537, bits)


def jwk(key, algorithm="RS256", **members):
    return jwt.get_algorithm_by_name(algorithm).to_jwk(key, as_dict=True) | members


def published(name, algorithm="RS256"):
    return jwk(private_key(name, algorithm).public_key(), algorithm, kid=name)


def present(mapping):
    return {name: value for name, value in mapping.items() if value is not None}


class Provider:
    """`documents` holds what each path gives: JSON, a status, or the bytes of a whole response."""

    def __init__(self, origin, path, clock):
        self.origin, self.url, self.clock = origin, origin + path, clock
        self.keys = [published("first")]
        self.metadata = {"issuer": self.url, "jwks_uri": f"{origin}/keys"}
        self.discovery_path = path.rstrip("/") + OPENID
        self.documents = {self.discovery_path: self.metadata, "/keys": {"keys": self.keys}}
        self.requests = []
        self.is_down = False
        self.answering = asyncio.Event()
        self.answering.set()

    @property
    def fetches(self):
        return self.requests.count(self.discovery_path)

    def sign(self, claims, key="first", algorithm="RS256", header=None, signer=None):
        """A claim or header that is None is left out."""
        now = int(self.clock().timestamp())
        payload = json.dumps(present({"iss": self.url, "iat": now, "exp": now + 7200} | claims)).encode()
        signer = private_key(key, algorithm) if signer is None else signer
        headers = present({"kid": key} | (header or {})) | {"typ": (header or {}).get("typ", "JWT")}
        return jwt.PyJWS().encode(payload, signer or None, algorithm, headers)

    def token(self, key="first", algorithm="RS256", header=None, signer=None, **claims):
        """For a member of the shop's support staff."""
        usual = {"aud": AUDIENCE, "sub": "alice", "azp": "support-agent", "sid": "s1", "jti": str(uuid4())}
        usual |= {"scope": "capability:*", "roles": ["support"], "org_id": "north", "tid": "acme"}
        return self.sign(usual | claims, key, algorithm, header, signer)

    def manifest(self, name="staff", **keys):
        claims = {"roles": "roles", "org": "org_id", "attributes": {"customer_id": "customer_id"}}
        usual = {"kind": "Issuer", "name": name, "url": self.url, "audience": AUDIENCE, "claims": claims}
        usual |= {"tenant": {"claim": "tid"}, "userWhen": "has(claims.sid)"}
        return "\n".join(f"{key}: {json.dumps(value)}" for key, value in (usual | keys).items())

    async def answer(self, reader, writer):
        try:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()
            self.requests.append(path)
            await self.answering.wait()
            if not self.is_down:
                writer.write(_response(self.documents.get(path, 404)))
                await writer.drain()
        except (ConnectionError, asyncio.IncompleteReadError):
            pass
        finally:
            writer.close()


def _response(document):
    if isinstance(document, bytes):
        return document
    status, body = (document, "") if isinstance(document, int) else (200, json.dumps(document))
    return f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n{body}".encode()


@asynccontextmanager
async def providing(clock, path="/realms/acme", tls=None):
    server = await asyncio.start_server(lambda *streams: provider.answer(*streams), "127.0.0.1", 0, ssl=tls)
    async with server:
        scheme = "https" if tls else "http"
        provider = Provider(f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}", path, clock)
        try:
            yield provider
        finally:
            provider.answering.set()


def add_service_user(shop):
    """The shop's client may then find orders for itself, as gus of the tenant globex."""
    shop.replace("manifests/clients.yaml", "grants:\n", "serviceUser: gus\ngrants:\n")
    find = "capability: shop.order.find\n"
    return shop.replace("manifests/clients.yaml", find, f"{find}    allowService: true\n")
