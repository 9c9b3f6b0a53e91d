import asyncio
import logging
import weakref
from contextlib import asynccontextmanager

import pytest

import capgate
from capgate.snapshot.collector import collector_paused
from capgate_server import reloading
from capgate_server.reloading import Reloader, snapshot_file
from support.actors import Person
from support.servers import serve
from support.shops import city, shop_snapshot
from support.wire import content, eventually, get, move, wired

pytestmark = pytest.mark.anyio


@pytest.fixture(autouse=True)
def _quick_polls(monkeypatch):
    monkeypatch.setattr(reloading, "POLL_SECONDS", 0.005)


@pytest.fixture
def path(tmp_path):
    """Laid out as Kubernetes mounts a volume: a link through a link to a folder."""
    shop_snapshot().write(tmp_path / "first/snapshot.json")
    (tmp_path / "..data").symlink_to("first")
    (tmp_path / "snapshot.json").symlink_to("..data/snapshot.json")
    return tmp_path / "snapshot.json"


@pytest.fixture
def without_alice(shop):
    return shop.replace("manifests/people.yaml", "name: alice", "name: alicx").snapshot()


@asynccontextmanager
async def following(path, database, **settings):
    reloader = Reloader(snapshot_file(path))
    async with (
        serve(reloader.load_first(), database, reloader=reloader, **settings) as server,
        wired(server.url, await server.token("support-agent", "alice")) as wire,
    ):
        yield server, wire


async def until_ready_says(server, **expected):
    async def agrees():
        response = await get(server.url, "/readyz")
        assert response.status_code == 200
        return response.json() == expected

    await eventually(agrees)


def logged(caplog, event):
    return [record.fields for record in caplog.records if record.msg == event]


def rename(path, snapshot):
    snapshot.write(path)


def rewrite(path, snapshot):
    path.write_bytes(snapshot.to_bytes())


def swap_link(path, snapshot):
    folder = path.parent / snapshot.digest[-12:]
    snapshot.write(folder / path.name)
    (path.parent / "..next").symlink_to(folder.name)
    (path.parent / "..next").replace(path.parent / "..data")


@pytest.mark.parametrize("put", [rename, rewrite, swap_link])
async def test_a_new_snapshot_goes_live_however_it_is_put_in_place(path, shop_database, without_alice, put):
    async with following(path, shop_database) as (server, wire):
        for snapshot, status in [(without_alice, 401), (shop_snapshot(), 200), (without_alice, 401)]:
            put(path, snapshot)
            await until_ready_says(server, status="ok", snapshot=snapshot.digest)
            assert (await wire.call("search")).status_code == status


async def test_a_replaced_snapshot_is_freed_without_a_collection(path, shop_database, shop):
    second = shop.replace("manifests/people.yaml", "name: gus", "name: gux").snapshot()
    async with following(path, shop_database) as (server, wire):
        rename(path, second)
        await until_ready_says(server, status="ok", snapshot=second.digest)
        assert content(await wire.call("search"))["items"]
        replaced = weakref.ref(server.service.catalog.snapshot)
        with collector_paused():
            rename(path, shop_snapshot())
            await until_ready_says(server, status="ok", snapshot=shop_snapshot().digest)
            assert replaced() is None


async def test_ping_only_reloads_without_business_tables(path, sqlite, without_alice):
    async with following(path, sqlite, ping_only=True) as (server, wire):
        rename(path, without_alice)
        await until_ready_says(server, status="ok", snapshot=without_alice.digest)
        assert (await wire.call("ping")).status_code == 401


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:1000]),
        lambda path: path.write_bytes(path.read_bytes().replace(b"alice", b"alicx")),
        lambda path: path.unlink(),
    ],
    ids=["emptied", "half-written", "edited", "deleted"],
)
async def test_a_bad_file_leaves_the_old_snapshot_serving(path, shop_database, caplog, spoil):
    digest = shop_snapshot().digest
    async with following(path, shop_database) as (server, wire):
        spoil(path)
        await until_ready_says(server, status="stale", snapshot=digest, rejected="invalid")
        assert content(await wire.call("search"))["items"]
        assert str(path) in logged(caplog, "snapshot_rejected")[0]["reason"]
        rename(path, shop_snapshot())
        await until_ready_says(server, status="ok", snapshot=digest)


async def test_a_snapshot_ahead_of_its_migration_goes_live_after_it(path, shop, shop_database, caplog):
    caplog.set_level(logging.INFO, "capgate")
    ahead = shop.replace("manifests/objects.yaml", "  phone:", "  zip: {type: string, nullable: true}\n  phone:")
    snapshot = ahead.snapshot()
    async with following(path, shop_database) as (server, _):
        rename(path, snapshot)
        await until_ready_says(server, status="stale", snapshot=shop_snapshot().digest, rejected="drift")
        shop_database.run("ALTER TABLE orders ADD COLUMN zip TEXT")
        await until_ready_says(server, status="ok", snapshot=snapshot.digest)
    [rejection] = logged(caplog, "snapshot_rejected")
    assert "`zip`" in rejection["reason"]
    assert logged(caplog, "snapshot_loaded") == [{"snapshot": snapshot.digest}]


async def test_an_open_prompt_is_judged_by_the_new_snapshot(path, shop, shop_database, era):
    narrower = shop.replace("manifests/clients.yaml", "[street, city]", "[city]").snapshot()
    async with following(path, shop_database) as (server, wire):

        async def narrow():
            swap_link(path, narrower)
            await until_ready_says(server, status="ok", snapshot=narrower.digest)

        async with server.connect(wire.token, Person(meanwhile=narrow), era) as agent:
            assert (await agent("invoke", **move(street="Bryggen 12")))["errorCode"] == "INVALID_ARGUMENT"
    assert city(shop_database) == "Oslo"


async def test_no_call_sees_two_snapshots(path, shop, shop_database):
    """The two differ in the rows that Alice sees and in their fields, and the audit names the one that ran."""
    shop.replace("manifests/people.yaml", "orgs: [north]\nroles: [support]", "orgs: [south]\nroles: [support]")
    shop.replace("manifests/clients.yaml", "FOLLOW_MAJOR\n  - ", "FOLLOW_MAJOR\n    returns: [id]\n  - ")
    old, new = shop_snapshot(), shop.snapshot()
    seen = {}
    async with following(path, shop_database) as (server, wire):

        async def read_until(snapshot):
            while True:
                is_live = server.service.catalog.snapshot.digest == snapshot.digest
                result = content(await wire.call("read", {"capabilityCode": "shop.order.find"}))
                seen[result["requestId"]] = (len(result["items"]), len(result["items"][0]["record"]))
                if is_live:
                    return

        for snapshot in [new, old] * 3:
            swap_link(path, snapshot)
            await asyncio.wait_for(asyncio.gather(*(read_until(snapshot) for _ in range(4))), 60)
    audited = shop_database.rows("SELECT request_id, snapshot FROM capgate_audit")
    assert {(digest, seen[request]) for request, digest in audited} == {(old.digest, (3, 6)), (new.digest, (1, 1))}


async def test_searches_that_share_the_indexing_of_a_large_catalogue_each_see_all_of_it(shop, shop_database):
    model = "apiVersion: capgate/v1\nkind: Capability\ncode: shop.order.n{0}\nversion: 1.0.0\ntitle: Spare {0}\n"
    model += "description: Spare.\nobject: shop/order\nbehavior: READ_ONLY\nrisk: LOW\npermission: {1}\nreturns: [id]\n"
    permission = shop_snapshot().capability("shop.order.find", "1.0.0").permission
    (shop.root / "manifests/spares.yaml").write_text("---\n".join(model.format(n, permission) for n in range(250)))
    grants = "".join(f"  - {{capability: shop.order.n{n}, version: 1.0.0}}\n" for n in range(250))
    snapshot = shop.replace("manifests/clients.yaml", "grants:\n", f"grants:\n{grants}").snapshot()
    alice = capgate.Identity(client="support-agent", user="alice")
    async with serve(snapshot, shop_database) as server:
        searches = [server.service.search(alice, {"query": f"spare {n}"}, f"request-{n}") for n in (0, 150, 99)]
        best = [page["items"][0]["capabilityCode"] for page in await asyncio.gather(*searches)]
    assert best == ["shop.order.n0", "shop.order.n150", "shop.order.n99"]


async def test_a_read_error_that_passes_does_not_lose_the_reload(path, shop_database, without_alice, monkeypatch):
    digest = shop_snapshot().digest

    def too_many_files(self):
        raise OSError(24, "Too many open files")

    async with following(path, shop_database) as (server, _):
        with monkeypatch.context() as patch:
            patch.setattr(type(path), "read_bytes", too_many_files)
            rename(path, without_alice)
            await until_ready_says(server, status="stale", snapshot=digest, rejected="invalid")
        await until_ready_says(server, status="ok", snapshot=without_alice.digest)
