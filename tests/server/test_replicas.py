"""Two servers that share nothing but their database."""

import asyncio
import os
import shutil
import socket
from contextlib import asynccontextmanager

import httpx2
import pytest

from support import REPOSITORY
from support.actors import Person, new_key
from support.processes import started
from support.servers import connect, serve
from support.shops import switch
from support.wire import content, eventually, get, wired

pytestmark = pytest.mark.anyio

BILLS = 16
MANIFESTS = """
    kind: Object
    name: till/bill
    table: bills
    key: [id]
    tenant: {fixed: acme}
    fields:
      id: {type: integer, readOnly: true}
      total: {type: decimal, precision: 10, scale: 2}
    ---
    kind: Object
    name: till/refund
    table: refunds
    key: [id]
    tenant: {fixed: acme}
    fields:
      id: {type: integer, readOnly: true}
      bill_id: {type: integer}
      amount: {type: decimal, precision: 10, scale: 2}
    ---
    kind: Capability
    code: till.bill.refund
    version: 1.0.0
    title: Refund
    description: Refund part of a bill.
    object: till/bill
    behavior: ACTION
    risk: MEDIUM
    permission: refund
    parameters:
      amount: {type: decimal, precision: 10, scale: 2}
    allowedFields: [amount]
    requiredFields: all
    let:
      earlier:
        all: till/refund
        where:
          bill_id: record.id
    require:
      - that: earlier.map(r, r.amount).sum() + args.amount <= record.total
        message: Too much.
    steps:
      - type: CREATE_RECORD
        object: till/refund
        copy: [amount]
        compute:
          bill_id: record.id
        returns: [id]
    returns: [id]
    ---
    kind: Client
    name: till
    tenants: [acme]
    grants:
      - {capability: till.bill.refund, version: 1.0.0, allowedFields: [amount]}
    ---
    kind: Role
    name: cashier
    permissions: [refund]
    ---
    kind: User
    name: alice
    tenant: acme
    roles: [cashier]
"""


@pytest.fixture
async def replicas(project, database):
    bills = ", ".join(f"({number}, 100)" for number in range(BILLS))
    database.run(f"""
        CREATE TABLE bills (id INTEGER PRIMARY KEY, total NUMERIC(10,2) NOT NULL);
        CREATE TABLE refunds (id {{serial}}, bill_id INTEGER NOT NULL, amount NUMERIC(10,2) NOT NULL);
        CREATE INDEX refunds_by_bill ON refunds (bill_id);
        INSERT INTO bills (id, total) VALUES {bills}
    """)
    snapshot = project.write(MANIFESTS).snapshot()
    async with serve(snapshot, database) as first, serve(snapshot, database) as second:
        yield first, second


@pytest.fixture
async def wires(replicas):
    first, second = replicas
    async with wired(first.url, await first.token("till", "alice")) as wire:
        yield wire, wire.using(url=second.url)


def refund(amount, bill=1):
    return {
        "capabilityCode": "till.bill.refund",
        "recordId": str(bill),
        "idempotencyKey": new_key(),
        "arguments": {"amount": amount},
    }


async def accept_together(wires, requests):
    """Every prompt is open before the first is answered, each on the replica that did not ask."""
    states = await asyncio.gather(*(wires[n % 2].prompt(request) for n, request in enumerate(requests)))
    return await asyncio.gather(*(wires[1 - n % 2].answer(request, states[n]) for n, request in enumerate(requests)))


async def test_a_prompt_from_one_replica_is_answered_on_the_other(wires, database):
    [result] = await accept_together(wires, [refund("10.00")])
    assert result["status"] == "SUCCESS"
    assert database.rows("SELECT bill_id, amount FROM refunds") == [(1, 10)]


async def test_a_revocation_stops_the_next_request_on_both(wires, database):
    async def statuses():
        return [(await wire.call("ping")).status_code for wire in wires]

    assert await statuses() == [200, 200]
    await switch(database, "revoke", "user", "alice")
    assert await statuses() == [401, 401]
    await switch(database, "restore", "user", "alice")
    assert await statuses() == [200, 200]


async def test_32_calls_with_one_key_make_one_write_and_all_report_it(wires, database):
    results = await accept_together(wires, [refund("60.00")] * 32)
    assert [result.get("errorCode") for result in results] == [None] * 32
    assert {result["created"][0]["recordId"] for result in results} == {str(database.value("SELECT id FROM refunds"))}
    assert sum(not result["idempotentHit"] for result in results) == 1
    assert database.value("SELECT count(*) FROM capgate_audit WHERE outcome <> 'SUCCESS'") == 0


async def test_concurrent_refunds_never_pass_the_total(wires, database):
    results = await accept_together(wires, [refund("30.00") for _ in range(16)])
    outcomes = sorted(result.get("errorCode", "SUCCESS") for result in results)
    assert outcomes == ["PRECONDITION_FAILED"] * 13 + ["SUCCESS"] * 3
    assert database.value("SELECT sum(amount) FROM refunds") == 90


async def test_16_writers_on_different_rows_see_no_failed_call(wires, database):
    async def write(bill):
        wire, requests = wires[bill % 2], [refund("1.00", bill) for _ in range(4)]
        return [(await wire.answer(request, await wire.prompt(request))).get("errorCode") for request in requests]

    assert await asyncio.gather(*map(write, range(BILLS))) == [[None] * 4] * BILLS
    assert database.value("SELECT count(*) FROM refunds") == 4 * BILLS


@pytest.fixture
def nginx_program():
    program = shutil.which("nginx", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("nginx is not installed; Debian has it as nginx-light")
    return program


@asynccontextmanager
async def nginx(program, folder, replicas):
    """The shipped configuration, with only its ports changed."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    site = (REPOSITORY / "deploy/nginx.conf").read_text(encoding="utf-8").replace(":8080;", f":{port};")
    for shipped, replica in zip((8001, 8002), replicas, strict=True):
        site = site.replace(f":{shipped};", f":{httpx2.URL(replica.url).port};")
    paths = "".join(f"{kind}_temp_path {kind};" for kind in "client_body proxy fastcgi uwsgi scgi".split())
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {paths}\n{site} }}"
    )
    url = f"http://127.0.0.1:{port}/mcp"
    with started("-p", folder, "-c", "nginx.conf", "-e", "stderr", program=[program]) as running:

        async def answers():
            assert running.process.poll() is None, running.errors
            try:
                return (await get(url, "/readyz")).status_code == 200
            except httpx2.ConnectError:
                return False

        await eventually(answers)
        yield url


async def test_both_eras_confirm_through_nginx(nginx_program, replicas, tmp_path, database, era):
    async with nginx(nginx_program, tmp_path, replicas) as url:
        for bill in range(8):
            async with connect(url, await replicas[0].token("till", "alice"), Person(), era) as agent:
                assert (await agent("invoke", **refund("1.00", bill)))["status"] == "SUCCESS"
    assert database.value("SELECT count(*) FROM refunds") == 8


async def test_nginx_spreads_tokens_over_the_replicas(nginx_program, replicas, tmp_path, clock):
    replicas[1].service.clock = clock  # It stands still, which shows in ping.
    async with nginx(nginx_program, tmp_path, replicas) as url, wired(url, "") as wire:
        tokens = [await replicas[0].token("till", "alice") for _ in range(40)]
        times = [content(await wire.using(token).call("ping"))["serverTime"] for token in tokens]
    assert 1 < len(set(times)) < len(times)
