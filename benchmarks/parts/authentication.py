"""What each kind of token costs, by the cheapest call there is."""

import json
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import jwt
import uvloop
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from benchmarks import projects
from benchmarks.bench import Bench, build, issue_token, serve, shop, shop_database
from benchmarks.client import Client
from benchmarks.load import Load, take_turns
from benchmarks.processes import HOST, Server
from benchmarks.report import expect
from benchmarks.workload import TENANT

_KEY_ID = "only"
_AUDIENCE = "capgate-benchmark"
_ISSUER = """kind: Issuer
name: staff
url: {url}
audience: {audience}
claims: {{roles: roles}}
tenant: {{fixed: {tenant}}}
userWhen: has(claims.sid)"""


@contextmanager
def _built_in_token(bench: Bench) -> Iterator[tuple[Server, str]]:
    database = shop_database(bench, bench.scale.rows[0])
    with serve(shop(bench, bench.scale.capabilities[0]).snapshot, database) as server:
        yield server, issue_token(bench, database)


@contextmanager
def _provider(key: rsa.RSAPrivateKey) -> Iterator[str]:
    """The URL of an identity provider on loopback that publishes `key`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            public = RSAAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": _KEY_ID}
            document = {"keys": [public]} if self.path == "/keys" else {"issuer": url, "jwks_uri": f"{url}/keys"}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, *_: object) -> None:
            pass

    with HTTPServer((HOST, 0), Handler) as server:
        url = f"http://{HOST}:{server.server_port}"
        Thread(target=server.serve_forever).start()
        try:
            yield url
        finally:
            server.shutdown()


@contextmanager
def _jwt(bench: Bench) -> Iterator[tuple[Server, str]]:
    key, root = rsa.generate_private_key(65537, 2048), bench.copy(shop(bench, bench.scale.capabilities[0]).root)
    with _provider(key) as url:
        projects.write(root / "manifests/issuer.yaml", [_ISSUER.format(url=url, audience=_AUDIENCE, tenant=TENANT)])
        now = int(time.time())
        claims = {"iss": url, "aud": _AUDIENCE, "iat": now, "exp": now + 3600, "sub": "clerk", "azp": "agent"}
        claims |= {"sid": "session", "scope": "capability:*", "roles": ["clerk"]}
        with serve(build(root).snapshot, shop_database(bench, bench.scale.rows[0]), "--issuer", "staff") as server:
            yield server, jwt.encode(claims, key, "RS256", {"kid": _KEY_ID})


KINDS = {"built-in token": _built_in_token, "JWT": _jwt}


async def _ping(client: Client, n: int) -> None:
    expect("ping", "serverTime" in await client.capability("ping"), True)


def run(bench: Bench) -> None:
    with ExitStack() as stack:
        loads = []
        for kind, start in KINDS.items():
            work = f"ping with a {kind}"
            with bench.report.attempt(work):
                server, token = stack.enter_context(start(bench))
                loads.append(Load(work, "capgate", server, _ping, token))
        uvloop.run(take_turns(bench, loads))
