"""The Chinook example on the real Chinook database, over MCP."""

import json

import anyio.to_thread
import pytest

import capgate
from support import REPOSITORY, public_data
from support.actors import Person, new_key
from support.projects import cli
from support.servers import ERAS, serve

pytestmark = pytest.mark.anyio

JANES_CUSTOMER, STEVES_CUSTOMER = "1", "2"


@pytest.fixture
async def server(sqlite):
    sqlite.run(public_data("chinook/sqlite.sql").read_text(encoding="utf-8-sig"))
    async with serve(capgate.compile_project(REPOSITORY / "examples/chinook"), sqlite) as running:
        yield running


@pytest.fixture
def person():
    return Person()


@pytest.fixture
async def jane(server, person):
    async with server.connect(await server.token("support-agent", "jane"), person) as agent:
        yield agent


@pytest.mark.parametrize("era", ERAS)
async def test_an_address_is_found_confirmed_written_once_and_audited(server, sqlite, person, era):
    sqlite.run("""
        CREATE TABLE writes (id INTEGER);
        CREATE TRIGGER count_writes AFTER UPDATE ON Customer BEGIN INSERT INTO writes VALUES (NEW.CustomerId); END;
    """)
    async with server.connect(await server.token("support-agent", "jane"), person, era) as agent:
        code = (await agent("search", query="change a customer's address"))["items"][0]["capabilityCode"]
        assert "postal_code" in (await agent("describe", capabilityCode=code))["allowedFields"]
        arguments = {"address": "Rua Augusta, 10", "city": "São Paulo"}
        request = {
            "capabilityCode": code,
            "recordId": JANES_CUSTOMER,
            "idempotencyKey": new_key(),
            "arguments": arguments,
        }
        first, again = await agent("invoke", **request), await agent("invoke", **request)

    assert (first["idempotentHit"], again["idempotentHit"], len(person.prompts)) == (False, True, 1)
    assert (
        first["record"]
        == again["record"]
        == arguments | {"state": "SP", "country": "Brazil", "postal_code": "12227-000"}
    )
    assert sqlite.rows("SELECT Address, City FROM Customer WHERE CustomerId = 1") == [("Rua Augusta, 10", "São Paulo")]
    assert sqlite.rows("SELECT * FROM writes") == [(1,)]
    filters = ["--object", "chinook/customer", "--record", JANES_CUSTOMER, "--format", "json"]
    audit = json.loads((await anyio.to_thread.run_sync(cli, "audit", "--database", sqlite.url, *filters)).stdout)
    assert [(each["requestId"], each["outcome"], len(each["writes"])) for each in audit] == [
        (first["requestId"], "SUCCESS", 1),
        (again["requestId"], "SUCCESS", 0),
    ]
    assert audit[0]["writes"][0]["history"]["city"] == {"old": "São José dos Campos", "new": "São Paulo"}


@pytest.mark.parametrize(
    ("code", "query"),
    [
        ("chinook.customer.find", "SELECT CustomerId FROM Customer"),
        ("chinook.invoice.find", "SELECT InvoiceId FROM Invoice JOIN Customer USING (CustomerId)"),
        (
            "chinook.invoice_line.find",
            "SELECT InvoiceLineId FROM InvoiceLine JOIN Invoice USING (InvoiceId) JOIN Customer USING (CustomerId)",
        ),
    ],
)
async def test_a_rep_pages_through_exactly_their_own_rows(jane, sqlite, code, query):
    found, page = [], {"hasMore": True}
    while page["hasMore"]:
        page = await jane("read", capabilityCode=code, limit=100, cursor=page.get("nextCursor"))
        found += [int(item["recordId"]) for item in page["items"]]
    assert sorted(found) == sorted(key for (key,) in sqlite.rows(f"{query} WHERE SupportRepId = 3"))


async def test_an_invoice_gets_its_lines_and_a_computed_total(jane, sqlite, person, snapshot):
    lines = [{"track_id": track, "quantity": quantity} for track, quantity in ((1, 3), (2820, 1), (3, 1), (1, 1))]
    request = {"capabilityCode": "chinook.customer.invoice", "arguments": {"lines": lines}}
    refused = await jane("invoke", recordId=STEVES_CUSTOMER, idempotencyKey=new_key(), **request)
    result = await jane("invoke", recordId=JANES_CUSTOMER, idempotencyKey="invoice-for-customer-1", **request)

    assert refused["errorCode"] == "RECORD_NOT_FOUND"
    assert [row["object"] for row in result["created"]] == ["chinook/invoice", *["chinook/invoice_line"] * 4]
    assert sqlite.rows("SELECT InvoiceId, CustomerId, Total FROM Invoice WHERE InvoiceId > 412") == [(413, 1, 6.94)]
    assert sqlite.rows("SELECT TrackId, UnitPrice, Quantity FROM InvoiceLine WHERE InvoiceId = 413") == [
        (1, 0.99, 3),
        (2820, 1.99, 1),
        (3, 0.99, 1),
        (1, 0.99, 1),
    ]
    [prompt] = person.prompts
    assert prompt.replace(result["created"][0]["record"]["date"], "NOW") == snapshot


async def test_a_price_that_changes_during_the_prompt_stops_the_invoice(jane, sqlite, person):
    person.meanwhile = lambda: sqlite.run("UPDATE Track SET UnitPrice = 9.99 WHERE TrackId = 1")
    request = {"recordId": JANES_CUSTOMER, "arguments": {"lines": [{"track_id": 1, "quantity": 1}]}}
    result = await jane("invoke", capabilityCode="chinook.customer.invoice", idempotencyKey=new_key(), **request)
    assert result["errorCode"] == "RECORD_CHANGED"
    assert sqlite.value("SELECT count(*) FROM Invoice") == 412


async def test_a_track_is_added_to_a_playlist_once(jane, sqlite):
    request = {"capabilityCode": "chinook.playlist.add_track", "recordId": "2", "arguments": {"track_id": 5}}
    added, again = [await jane("invoke", idempotencyKey=new_key(), **request) for _ in range(2)]
    assert [row["recordId"] for row in added["created"]] == ["[2,5]"]
    assert again["message"] == "That track is already on the playlist."
    assert sqlite.rows("SELECT TrackId FROM PlaylistTrack WHERE PlaylistId = 2") == [(5,)]
