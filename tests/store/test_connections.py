"""Reaching a database server, losing it, and waiting for it."""

import asyncio
import sys
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import capgate
from support.actors import Person, new_key
from support.database_servers import MysqlServer, PostgresqlServer
from support.databases import ServerTestDatabase
from support.offices import ALICE, refused
from support.orders import EDIT, FIND, PLACE, REFUND, SHOP, TABLES, TWO_LINES, city_of
from support.projects import cli
from support.stores import outcome

PASSWORD, ENCODED = "p@ss#w/rd=1", "p%40ss%23w%2Frd%3D1"

# As docs/databases.md gives them.
OWN_GRANTS = {
    "SELECT": ["version", "tokens", "revocations"],
    "SELECT, UPDATE": ["state"],
    "SELECT, INSERT, UPDATE": ["receipts", "audit"],
    "INSERT": ["execution_log", "history"],
}
SHOP_GRANTS = {"orders": "INSERT, UPDATE", "products": "UPDATE", "items": "INSERT", "refunds": "INSERT", "notes": ""}


def new_user(database):
    name = f"user_{database.name}"
    is_mysql = database.dialect == "mysql"
    database.run(f"CREATE USER {name} {'IDENTIFIED BY' if is_mysql else 'PASSWORD'} '{PASSWORD}'")
    return name


def self_signed():
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=test")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return (builder.sign(key, hashes.SHA256()).public_bytes(pem) + private).decode()


@pytest.mark.parametrize(("kind", "scheme"), [(PostgresqlServer, "postgres"), (MysqlServer, "mariadb")])
def test_an_ordinary_url_connects_over_tls_and_its_password_is_never_printed(kind, scheme, tmp_path):
    with kind(self_signed()) as server:
        database = ServerTestDatabase(server)
        user = new_user(database)
        if server.dialect == "mysql":
            database.run(f"GRANT ALL ON {database.name}.* TO {user}; ALTER USER {user} REQUIRE SSL")
        else:
            database.run(f"GRANT ALL ON SCHEMA public TO {user}")
        url = database.url_for(f"{user}:{ENCODED}").replace(server.dialect, scheme)
        (tmp_path / "other.pem").write_text(self_signed())
        trusting = "sslmode=verify-ca&" + ("ssl-ca" if server.dialect == "mysql" else "sslrootcert")
        for query in ("?sslmode=require", f"?{trusting}={server.pem}", ""):
            result = cli("migrate", "--database", url + query)
            assert result.exit_code == 0, result.output
        for wrong, cause in [
            (f"{url}?{trusting}={tmp_path}/other.pem", "TLS could not be set up"),
            (url.replace(ENCODED, ENCODED + "x"), "refused the user or the password"),
            (url.replace(ENCODED, PASSWORD), "percent-encoded|%40"),
            (url + "x", "no database of that name|for that database"),
            (url + "?sslmode=sometimes", "not valid|must be"),
            (url + "?colour=blue", "not valid|unknown option"),
            (url + "?pool_size=0", "from 1 to"),
        ]:
            result = cli("audit", "--database", wrong)
            assert result.exit_code == 1
            assert any(each in result.stderr for each in cause.split("|")), result.stderr
            assert "ss#w" not in result.output and "ss%23w" not in result.output


def test_required_tls_never_falls_back_to_the_clear(postgresql):
    result = cli("migrate", "--database", f"{postgresql.url}?sslmode=require")
    assert (result.exit_code, "does not offer TLS" in result.stderr) == (1, True)


def test_required_tls_never_falls_back_to_the_clear_on_mariadb(mysql):
    if not mysql.server.is_mariadb:
        pytest.skip("MySQL makes a certificate for itself")
    result = cli("migrate", "--database", f"{mysql.url}?ssl-mode=REQUIRED")
    assert (result.exit_code, "TLS could not be set up" in result.stderr) == (1, True)


def test_a_missing_driver_names_its_extra(postgresql, monkeypatch):
    monkeypatch.setitem(sys.modules, "asyncpg", None)
    assert "pip install '.[postgresql]'" in cli("migrate", "--database", postgresql.url).stderr


@pytest.mark.anyio
async def test_the_documented_privileges_are_enough_to_serve(open_office, server_database):
    await open_office(server_database, SHOP, TABLES)
    user = new_user(server_database)
    grants = [f"{what} ON capgate_{table}" for what, tables in OWN_GRANTS.items() for table in tables]
    grants += [f"SELECT{what and ', '}{what} ON {table}" for table, what in SHOP_GRANTS.items()]
    if server_database.dialect == "mysql":
        grants.append("SELECT, UPDATE ON capgate_locks")
    else:
        grants.append("USAGE ON ALL SEQUENCES IN SCHEMA public")
    server_database.run(";".join(f"GRANT {grant} TO {user}" for grant in grants))
    office = await open_office(server_database, SHOP, url=server_database.url_for(f"{user}:{ENCODED}"))
    key = new_key()
    order = (await office.invoke(PLACE, TWO_LINES, key=key))["recordId"]
    assert (await office.invoke(PLACE, TWO_LINES, key=key))["idempotentHit"]
    await office.invoke(REFUND, {"amount": "1"}, order)
    await office.invoke(EDIT, {"status": "shipped"}, order)
    assert await office.read_all(FIND, {"city": "berg"}) == [order]


@pytest.mark.anyio
async def test_calls_fail_while_the_server_is_down_and_succeed_once_it_is_back(open_office, server_database):
    office = await open_office(server_database, SHOP, TABLES)
    await asyncio.gather(*(office.read(FIND) for _ in range(8)))
    await office.invoke(EDIT, {"city": "Bergen"}, 1, person=Person(meanwhile=server_database.server.restart))
    server_database.server.stop()
    with refused("AUTHORIZATION_UNAVAILABLE"):
        await office.invoke(EDIT, {"city": "Molde"}, 1)
    server_database.server.start()
    assert city_of(office) == "Bergen"
    await office.invoke(EDIT, {"city": "Tromsø"}, 1)


@pytest.mark.anyio
async def test_a_column_may_change_its_size_under_a_running_server(open_office, postgresql):
    office = await open_office(postgresql, SHOP, TABLES)
    await office.invoke(EDIT, {"city": "Bergen"}, 1)
    postgresql.run("ALTER TABLE orders ALTER city TYPE TEXT; ALTER TABLE capgate_state ALTER lock_scheme TYPE TEXT")
    assert (await office.invoke(EDIT, {"city": "Molde"}, 1))["record"]["city"] == "Molde"


@pytest.mark.anyio
@pytest.mark.parametrize("limit", ["lock_timeout", "statement_timeout"])
async def test_a_row_that_stays_locked_is_a_timeout_and_the_key_is_free(open_office, server_database, limit):
    office = await open_office(server_database, SHOP, TABLES, url=f"{server_database.url}?{limit}=1")
    key = new_key()
    with server_database.transaction("UPDATE orders SET note = 'held' WHERE id = 1"), refused("TIMEOUT"):
        await office.invoke(EDIT, {"city": "Bergen"}, 1, key=key)
    assert not (await office.invoke(EDIT, {"city": "Bergen"}, 1, key=key))["idempotentHit"]
    assert office.outcomes() == ["TIMEOUT", "SUCCESS"]


@asynccontextmanager
async def cutting_the_commit(database, *, delivered, stays_down):
    """Gives a URL through which the first action's COMMIT gets no answer."""
    state = {"cut": False}
    relays = set()

    async def relay(reader, writer, client):
        is_action = False
        with suppress(ConnectionError):
            while (data := await reader.read(1 << 16)) and not (state["cut"] and stays_down):
                is_action = is_action or b"capgate_execution_log" in data
                if is_action and b"COMMIT" in data and not state["cut"]:
                    state["cut"] = True
                    client.close()
                    writer.write(data if delivered else b"")
                    break
                writer.write(data)
        writer.close()

    async def accept(reader, writer):
        relays.add(asyncio.current_task())
        answers, requests = await asyncio.open_connection("127.0.0.1", database.server.port)
        await asyncio.gather(relay(reader, requests, writer), relay(answers, writer, writer))

    async with await asyncio.start_server(accept, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        yield database.url.replace(f":{database.server.port}/", f":{port}/") + "?sslmode=disable"
    await asyncio.gather(*relays)


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("delivered", "stays_down", "answer"),
    [(True, False, "SUCCESS"), (False, False, "DATABASE_UNAVAILABLE"), (True, True, "OUTCOME_UNKNOWN")],
)
async def test_a_commit_without_an_answer_is_never_reported_wrongly(
    open_office, server_database, delivered, stays_down, answer
):
    office, key = await open_office(server_database, SHOP, TABLES), new_key()
    async with (
        cutting_the_commit(server_database, delivered=delivered, stays_down=stays_down) as url,
        capgate.open_gateway(office.snapshot, url) as gateway,
    ):
        call = gateway.invoke(ALICE, REFUND, {"amount": "5"}, record_id=1, idempotency_key=key, confirm=Person())
        assert await outcome(call) == answer
    assert (await office.invoke(REFUND, {"amount": "5"}, 1, key=key))["idempotentHit"] == delivered
    assert office.count("refunds") == 1
