"""Search, and the sealed cursors that it shares with reads."""

import base64
from dataclasses import replace
from datetime import timedelta

import pytest

import capgate
from support.offices import ALICE, BOB, CAROL, GUS, policy, reading, refused, rule
from support.orders import FIND, FINDING, OBJECTS, SHOP

pytestmark = pytest.mark.anyio


def entry(name, title, description="Does it.", **keys):
    return reading(f"shop.{name}", "shop/product", title=title, description=description, returns=["id"], **keys)


CATALOGUE = [
    *OBJECTS,
    entry(
        "order.change_address", "Change an order's address", "Correct the delivery address.", keywords=["修改收货地址"]
    ),
    entry("order.change_items", "Change an order's items", "Swap items before delivery.", keywords=["修改商品"]),
    entry("order.cancel", "Cancel an order", "Stop an order that has not shipped.", keywords=["取消订单"]),
    entry("order.refund", "Refund an order", "Pay back part of an order.", keywords=["money back"]),
    entry("user.change_email", "Change a user's email", "The address that receipts go to."),
    entry("cafe.menu", "Café menu", allowedFields=["stock"]),
]


async def found(office, query=None, by=ALICE, **more):
    page = await office.gateway.search(by, query, **more)
    return [item["capabilityCode"].removeprefix("shop.") for item in page["items"]]


async def test_the_best_match_comes_first(start, sqlite):
    office = await start(sqlite, CATALOGUE)
    best = {
        "change delivery address": "order.change_address",
        "I want to update the delivery addresses, please": "order.change_address",
        "changeEmail": "user.change_email",
        "cancelling orders": "order.cancel",
        "REFUNDED": "order.refund",
        "get my money back": "order.refund",
        "refu": "order.refund",
        "我想修改地址": "order.change_address",
        "取消": "order.cancel",
        "商": "order.change_items",
        "ＣＡＦＥ": "cafe.menu",
        "shop.order.change_items": "order.change_items",
    }
    assert {query: (await found(office, query))[0] for query in best} == best
    for query in ("zebra", "the", "%", "\ud800"):
        assert await found(office, query) == []


async def test_without_a_query_and_among_equals_the_order_is_by_code(start, sqlite):
    office = await start(sqlite, [*OBJECTS, *(entry(f"x.n{digit}", "Same") for digit in "312")])
    assert await found(office) == await found(office, " ") == await found(office, "same") == ["x.n1", "x.n2", "x.n3"]


@pytest.mark.parametrize("hidden_by", ["grant", "permission", "visibility", "policy"])
async def test_what_is_hidden_has_no_influence_on_results(start, sqlite, hidden_by):
    visible = [*CATALOGUE, entry("x.one", "Apple"), entry("x.two", "Banana")]
    office = await start(sqlite, visible)
    queries = ["apple banana", "ban", "secret", "change order", "shop.secret.n0"]
    before = [await found(office, query) for query in queries]
    assert before[:2] == [["x.one", "x.two"], ["x.two"]]

    keys = {"permission": {"permission": "rule"}, "visibility": {"visibility": "PRIVATE"}}.get(hidden_by, {})
    hidden = [entry(f"secret.n{n}", "Apple ban secret change", "Long text. " * 50, **keys) for n in range(5)]
    hiding = [{"kind": "Role", "name": "king", "permissions": ["rule"]}]
    if hidden_by == "policy":
        hiding.append(policy("bosses", "shop.secret.*", rule("'boss' in caller.roles")))
    grants = {each["code"]: None for each in hidden if hidden_by == "grant"}
    await office.deploy([*visible, *hidden, *hiding], grants=grants)
    assert [await found(office, query) for query in queries] == before
    assert capgate.permitted(office.snapshot, ALICE) == sorted(each["code"] for each in visible if "code" in each)


async def test_what_one_caller_saw_or_saw_earlier_does_not_decide_for_a_capability_like_it(start, sqlite, clock):
    names = ["x.brief", "x.bosses", "x.own", "x.plain", "x.revoked", "x.twin"]
    documents = [
        *OBJECTS,
        *(entry(name, "Same", permission="rule" if name == "x.own" else "work") for name in names),
        {"kind": "Role", "name": "king", "permissions": ["rule"]},
        policy("bosses", "shop.x.bosses", rule("'boss' in caller.roles")),
    ]
    expires = (clock() + timedelta(hours=1)).isoformat()
    office = await start(sqlite, documents, grants={"shop.x.brief": {"expires": expires}})
    king = replace(ALICE, profile=capgate.User(tenant="acme", orgs=("north",), roles=("king", "clerk", "boss")))
    narrow = replace(ALICE, scopes=("capability:discover:shop.x.twin",))
    assert await found(office, "same", by=king) == sorted(names)
    assert await found(office, "same") == ["x.brief", "x.plain", "x.revoked", "x.twin"]
    assert await found(office, "same", by=narrow) == ["x.twin"]
    assert await found(office, "same", by=replace(ALICE, user="ivan")) == []
    clock.advance(hours=1)
    assert await found(office, "same") == ["x.plain", "x.revoked", "x.twin"]
    await office.command("revoke", "capability", "shop.x.revoked")
    assert await found(office, "same") == ["x.plain", "x.twin"]


async def test_a_field_that_the_grant_hides_cannot_be_searched_for(start, sqlite):
    office = await start(sqlite, CATALOGUE)
    assert await found(office, "stock") == ["cafe.menu"]
    await office.deploy(CATALOGUE, grants={"shop.cafe.menu": {"allowedFields": []}})
    assert await found(office, "stock") == []


@pytest.mark.parametrize("query", [None, "apple banana"])
async def test_pages_are_stable_and_each_is_authorised_afresh(start, sqlite, query):
    titles = ["Apple"] * 3 + ["Banana"] * 4
    office = await start(sqlite, [*OBJECTS, *(entry(f"x.n{n}", title) for n, title in enumerate(titles))])
    first = await office.gateway.search(ALICE, query, limit=2)
    assert [item["capabilityCode"] for item in first["items"]] == ["shop.x.n0", "shop.x.n1"]
    for n in (0, 3, 4, 5):
        await office.command("revoke", "capability", f"shop.x.n{n}")
    assert await found(office, query, cursor=first["nextCursor"]) == ["x.n2", "x.n6"]


@pytest.mark.parametrize(
    "bad", [{"limit": 0}, {"limit": 51}, {"limit": True}, {"limit": 1.5}, {"query": "x" * 1001}, {"cursor": 7}]
)
async def test_bad_input_is_named(quick_office, bad):
    with refused("INVALID_ARGUMENT", field=next(iter(bad))):
        await quick_office.gateway.search(ALICE, **bad)


@pytest.fixture(params=["search", "read"])
def page(request, quick_office):
    def page(cursor=None, by=ALICE, text="o", office=quick_office):
        if request.param == "search":
            return office.gateway.search(by, f"{text}rder", limit=1, cursor=cursor)
        return office.read(FIND, {"city": text}, by=by, limit=1, cursor=cursor)

    return page


async def test_a_cursor_cannot_be_changed_or_read(page):
    cursor = (await page())["nextCursor"]
    flipped = [cursor[:at] + ("A" if cursor[at] != "A" else "B") + cursor[at + 1 :] for at in (0, 20, len(cursor) - 1)]
    for forged in [*flipped, cursor[:-1], cursor + "A", cursor + "=", "é", "A"]:
        with refused("INVALID_CURSOR"):
            await page(forged)
    assert not base64.urlsafe_b64decode(cursor + "==")[12:-16].isascii()


async def test_a_cursor_expires(page, clock):
    cursor = (await page())["nextCursor"]
    clock.advance(minutes=14)
    await page(cursor)
    clock.advance(minutes=1)
    with refused("INVALID_CURSOR"):
        await page(cursor)


async def test_a_cursor_is_bound_to_its_caller_and_query_but_not_to_a_replica(page, start, sqlite):
    bob = replace(BOB, org="north")
    cursor = (await page(by=bob))["nextCursor"]
    for other in (CAROL, replace(bob, client="kiosk"), replace(bob, org="south")):
        with refused("INVALID_CURSOR"):
            await page(cursor, by=other)
    with refused("INVALID_CURSOR"):
        await page(cursor, by=bob, text="s")
    assert (await page(cursor, by=bob, office=await start(sqlite, tables=None)))["items"]


async def test_a_search_cursor_ends_with_its_snapshot_and_a_read_cursor_with_its_version(quick_office):
    of_search = (await quick_office.gateway.search(ALICE, limit=1))["nextCursor"]
    of_read = (await quick_office.read(FIND, limit=1))["nextCursor"]
    await quick_office.deploy([*SHOP, entry("x.new", "New")])
    with refused("INVALID_CURSOR"):
        await quick_office.gateway.search(ALICE, cursor=of_search)
    assert len((await quick_office.read(FIND, cursor=of_read))["items"]) == 2
    await quick_office.deploy([*OBJECTS, FINDING | {"version": "1.0.1"}])
    with refused("INVALID_CURSOR"):
        await quick_office.read(FIND, cursor=of_read)


async def test_permitted_agrees_with_search_however_capabilities_and_callers_differ(start, sqlite, clock):
    acme_only = OBJECTS[1] | {"name": "shop/local", "tenant": {"fixed": "acme"}, "history": []}
    catalogue = [
        *OBJECTS,
        acme_only,
        *(entry(f"x.{name}", name) for name in ("a", "expired", "for_bosses", "z")),
        entry("x.private", "Private", visibility="PRIVATE"),
        reading("shop.x.local", "shop/local", returns=["id"]),
        reading("shop.x.in_org", "shop/order", returns=["id"]),
        policy("bosses", "shop.x.for_bosses", rule("'boss' in caller.roles")),
    ]
    office = await start(sqlite, catalogue, grants={"shop.x.expired": {"expires": "2020-01-01T00:00:00Z"}})
    narrow = replace(ALICE, scopes=["capability:discover:shop.x.z"])
    answers = set()
    for caller in (ALICE, BOB, GUS, narrow):
        listed = [f"shop.{code}" for code in await found(office, by=caller)]
        assert capgate.permitted(office.snapshot, caller, now=clock()) == listed
        answers.add(tuple(listed))
    assert len(answers) == 4
