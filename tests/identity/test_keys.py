"""Discovery, rotation and outages."""

import asyncio
import ssl
from datetime import timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from capgate_server.identity import discovery
from support.issuers import jwk, private_key, providing, published
from support.wire import eventually, get

pytestmark = pytest.mark.anyio
UNAVAILABLE = "503 issuer-unavailable"


async def becomes(hub, token, verdict):
    async def has_come():
        return await hub.verdict(token) == verdict

    await eventually(has_come)


async def test_requests_share_one_fetch_and_others_are_served_meanwhile(trusting, provider):
    provider.answering.clear()
    async with trusting(provider.manifest()) as hub:
        waiting = asyncio.gather(*(hub.verdict(provider.token()) for _ in range(20)))
        assert (await get(hub.server.url, "/healthz")).status_code == 200
        assert await hub.verdict(provider.token(exp=1)) == "401 token-expired"
        assert not waiting.done()
        provider.answering.set()
        assert await waiting == ["ok"] * 20
        assert provider.requests == [provider.discovery_path, "/keys"]


async def test_a_provider_with_only_rfc_8414_metadata(trusting, provider):
    provider.documents["/.well-known/oauth-authorization-server/realms/acme"] = provider.metadata
    del provider.documents[provider.discovery_path]
    async with trusting(provider.manifest()) as hub:
        assert await hub.verdict(provider.token()) == "ok"


@pytest.fixture
def certificate(tmp_path, clock):
    """Self-signed, for 127.0.0.1, in one file with its key."""
    key, name, day = private_key("tls"), x509.Name.from_rfc4514_string("CN=provider"), timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, clock() - day, clock() + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), False)
    path = tmp_path / "provider.pem"
    secret = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    path.write_bytes(builder.sign(key, SHA256()).public_bytes(Encoding.PEM) + secret)
    return path


async def test_https_needs_a_trusted_certificate_and_never_falls_to_http(
    trusting, provider, certificate, clock, monkeypatch
):
    monkeypatch.setenv("no_proxy", "*")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    async with providing(clock, tls=tls) as secure, trusting(secure.manifest()) as hub:
        assert await hub.verdict(secure.token()) == UNAVAILABLE
        assert secure.requests == []
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        clock.advance(seconds=1)
        assert await hub.verdict(secure.token()) == "ok"
        secure.metadata["jwks_uri"] = provider.metadata["jwks_uri"]
        assert await hub.verdict(secure.token("second")) == UNAVAILABLE
        assert provider.requests == []


async def test_a_new_key_works_at_once_and_the_one_it_replaces_stops(hub, provider, clock):
    old = provider.token(iat=int(clock().timestamp()))
    assert await hub.verdict(old) == "ok"
    clock.advance(seconds=31)
    provider.keys[:] = [published("second")]
    assert await hub.verdict(provider.token("second")) == "ok"
    assert await hub.verdict(old) == "401 token-key-unknown"


async def test_a_key_that_changes_under_its_id_is_noticed_by_the_next_refresh(hub, provider, clock):
    token = provider.token()
    assert await hub.verdict(token) == "ok"
    provider.keys[:] = [published("second") | {"kid": "first"}]
    clock.advance(minutes=5)
    await becomes(hub, token, "401 token-signature")


async def test_unknown_keys_cause_few_fetches(hub, provider, clock):
    assert await hub.verdict(provider.token()) == "ok"
    for fetches in (2, 3):
        verdicts = [await hub.verdict(provider.token(header={"kid": f"k{number}"})) for number in range(10)]
        assert verdicts == ["401 token-key-unknown"] + ["503 token-key-pending"] * 9
        assert provider.fetches == fetches
        clock.advance(seconds=5)


async def test_an_unknown_key_never_costs_a_new_keys_token_a_401(hub, provider, clock):
    assert await hub.verdict(provider.token(header={"kid": "junk"})) == "401 token-key-unknown"
    provider.keys.append(published("second"))
    tokens = [provider.token("second", iat=each) for each in (None, int(clock().timestamp()) - 20)]
    assert [await hub.verdict(each) for each in tokens] == ["503 token-key-pending"] * 2
    clock.advance(seconds=5)
    assert [await hub.verdict(each) for each in tokens] == ["ok"] * 2


async def test_known_keys_outlast_an_outage_by_an_hour(hub, provider, clock):
    token = provider.token()
    assert await hub.verdict(token) == "ok"
    provider.is_down = True
    clock.advance(minutes=59)
    assert [await hub.verdict(each) for each in (token, provider.token())] == ["ok", "ok"]
    assert await hub.verdict(provider.token("second")) == UNAVAILABLE
    clock.advance(minutes=1)
    assert await hub.verdict(token) == UNAVAILABLE
    provider.is_down = False
    clock.advance(seconds=1)
    assert await hub.verdict(token) == "ok"


async def test_a_slow_refresh_holds_up_no_known_token(hub, provider, clock):
    assert await hub.verdict(provider.token()) == "ok"
    provider.answering.clear()
    clock.advance(minutes=6)
    assert await hub.verdict(provider.token()) == "ok"
    assert (await get(hub.server.url, "/readyz")).json()["status"] == "ok"


async def test_a_provider_that_is_down_at_the_start_is_503_and_is_not_flooded(trusting, provider, clock):
    provider.is_down = True
    async with trusting(provider.manifest()) as hub:
        assert {await hub.verdict(provider.token()) for _ in range(10)} == {UNAVAILABLE}
        assert provider.fetches == 1
        response = await hub.wire.using(provider.token()).call("ping")
        assert response.json()["errorCode"] == "AUTHORIZATION_UNAVAILABLE"
        assert "Retry-After" in response.headers and "WWW-Authenticate" not in response.headers
        assert (await get(hub.server.url, "/readyz")).json()["unavailableIssuers"] == ["staff"]
        provider.is_down = False
        clock.advance(seconds=1)
        assert await hub.verdict(provider.token()) == "ok"
        assert "unavailableIssuers" not in (await get(hub.server.url, "/readyz")).json()


async def test_a_provider_that_never_answers_is_given_up(trusting, provider, monkeypatch):
    monkeypatch.setattr(discovery, "FETCH_SECONDS", 0.05)
    provider.answering.clear()
    async with trusting(provider.manifest()) as hub:
        assert await hub.verdict(provider.token()) == UNAVAILABLE


async def test_each_fault_of_a_provider_is_503_with_its_reason_in_the_log(trusting, provider, clock, caplog):
    found, good, metadata = provider.discovery_path, dict(provider.documents), provider.metadata
    faults = [
        (found, 500, "HTTP 500"),
        (found, 404, "no discovery document"),
        (found, metadata | {"issuer": provider.origin}, "another issuer"),
        (found, b"HTTP/1.1 200 OK\r\n\r\n<html>", "no discovery document"),
        (found, metadata | {"jwks_uri": provider.origin.replace("http", "ftp")}, "not an https URL"),
        (found, b"HTTP/1.1 302 Found\r\nLocation: /moved\r\n\r\n", "no discovery document"),
        ("/keys", {"keys": {}}, "does not give a set"),
        ("/keys", {"keys": provider.keys, "padding": "x" * 2**20}, "larger than"),
        ("/keys", {"keys": provider.keys * 201}, "at most 200"),
        ("/keys", {"keys": []}, "no usable signing key"),
        ("/keys", b"garbage", "request failed"),
    ]
    provider.is_down = True
    async with trusting(provider.manifest()) as hub:
        assert await hub.verdict(provider.token()) == UNAVAILABLE
        provider.is_down = False
        for path, document, reason in faults:
            provider.documents = good | {"/moved": metadata, path: document}
            clock.advance(seconds=1)
            assert await hub.verdict(provider.token()) == UNAVAILABLE, reason
            assert reason in [each for each in caplog.records if each.msg == "issuer_unavailable"][-1].fields["reason"]


@pytest.mark.filterwarnings("ignore:The RSA key is 1024 bits")
async def test_keys_that_are_unfit_for_signing_are_ignored(trusting, provider, clock):
    key, weak = private_key("second"), private_key("weak", bits=1024)
    unfit = {
        "encrypts": jwk(key.public_key(), use="enc"),
        "wraps": jwk(key.public_key(), key_ops=["wrapKey"]),
        "leaked": jwk(key, key_ops=["verify"]),
        "shared": {"kty": "oct", "k": "c2VjcmV0"},
        "broken": {"kty": "RSA", "n": 7, "e": []},
    }
    provider.keys += [each | {"kid": name} for name, each in unfit.items()]
    provider.keys += [None, jwk(weak.public_key(), kid="weak"), jwk(key.public_key(), kid="bound", alg="PS256")]
    async with trusting(provider.manifest()) as hub:
        assert await hub.verdict(provider.token()) == "ok"
        for name, signer in (dict.fromkeys(unfit, key) | {"weak": weak}).items():
            clock.advance(seconds=5)
            assert await hub.verdict(provider.token(name, signer=signer)) == "401 token-key-unknown", name
        assert await hub.verdict(provider.token("bound", signer=key)) == "401 token-signature"
        assert await hub.verdict(provider.token("bound", "PS256", signer=key)) == "ok"
