"""Who may do what: scopes, grants, permissions, tenants, organisations, actor types and revocations."""

from dataclasses import replace
from datetime import timedelta

import pytest

import capgate
from support.actors import Person
from support.offices import ALICE, BOB, CAROL, GUS, SERVICE, policy, record_ids, refused, rule, seen_by_agent
from support.orders import EDIT, EDITING, FIND, OBJECTS, PLACE, REFUND, SHOP, TABLES, TWO_LINES, city_of

pytestmark = pytest.mark.anyio

MOVE = {"city": "Bergen"}


async def codes(office, identity):
    return [item["capabilityCode"] for item in (await office.gateway.search(identity))["items"]]


async def token_of(office, *options):
    return (await office.command("token", "issue", "--client", "desk", *options)).strip()


@pytest.mark.parametrize(
    ("identity", "code", "deciding"),
    [
        (replace(ALICE, user="nobody"), "UNAUTHENTICATED", "user-unknown"),
        (replace(ALICE, client="stranger"), "UNAUTHENTICATED", "client-unknown"),
        (replace(ALICE, scopes=["capability:read", "capability:discover"]), "INSUFFICIENT_SCOPE", "scope"),
        (replace(ALICE, scopes=[f"capability:invoke:{EDIT}_more"]), "INSUFFICIENT_SCOPE", "scope"),
        (replace(ALICE, user="nora"), "FORBIDDEN", "permission"),
        (replace(ALICE, user="ivan"), "TENANT_SCOPE_VIOLATION", "tenant"),
        (replace(ALICE, org="south"), "ORG_SCOPE_VIOLATION", "org"),
        (BOB, "ORG_SCOPE_VIOLATION", "org"),
        (SERVICE, "USER_DELEGATION_REQUIRED", "actor"),
    ],
)
async def test_each_missing_part_of_authority_refuses_without_a_prompt(quick_office, identity, code, deciding):
    person = Person()
    with refused(code, rule=deciding):
        await quick_office.invoke(EDIT, MOVE, 1, by=identity, person=person)
    assert person.prompts == []
    assert quick_office.database.rows("SELECT outcome, rule FROM capgate_audit") == [(code, deciding)]
    decision = capgate.decide(quick_office.snapshot, identity, EDIT)
    assert (decision.allowed, decision.code, decision.rule) == (False, code, deciding)


async def test_discovering_reading_and_invoking_are_separate_decisions(quick_office):
    editor = replace(ALICE, scopes=[f"capability:invoke:{EDIT}", f"capability:discover:{FIND}"])
    assert (await quick_office.invoke(EDIT, MOVE, 1, by=editor))["status"] == "SUCCESS"
    assert await codes(quick_office, editor) == [FIND]
    with refused("INSUFFICIENT_SCOPE"):
        await quick_office.gateway.describe(editor, EDIT)
    with refused("INSUFFICIENT_SCOPE"):
        await quick_office.read(FIND, by=editor)
    with refused("INSUFFICIENT_SCOPE"):
        await codes(quick_office, replace(ALICE, scopes=["capability:read"]))


async def test_a_read_cannot_run_an_action_nor_an_invoke_a_read(quick_office):
    with refused("INVALID_ARGUMENT", rule="behavior"):
        await quick_office.read(EDIT, MOVE, 1)
    with refused("INVALID_ARGUMENT", rule="behavior"):
        await quick_office.invoke(FIND)


async def test_unknown_ungranted_expired_and_unpermitted_capabilities_look_the_same(start, sqlite, clock):
    expiry = (clock.now + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    office = await start(sqlite, grants={REFUND: None, PLACE: {"expires": expiry}})
    assert await codes(office, ALICE) == [EDIT, FIND, PLACE]
    clock.advance(hours=1)
    answers = []
    for identity, code in [
        (ALICE, "shop.no.such"),
        (ALICE, REFUND),
        (ALICE, PLACE),
        (replace(ALICE, user="nora"), EDIT),
    ]:
        for call in (office.invoke(code, by=identity), office.gateway.describe(identity, code)):
            with refused("FORBIDDEN") as caught:
                await call
            answers.append(seen_by_agent(caught))
    assert all(answer == answers[0] for answer in answers)


async def test_missing_foreign_and_hidden_rows_look_the_same_and_are_never_prompted_for(office):
    person, answers = Person(), []
    missing, other_customer, other_org, other_tenant, tenant_in_capitals = 99, 3, 4, 5, 6
    for order in (missing, other_customer, other_org, other_tenant, tenant_in_capitals):
        for call in (office.invoke(EDIT, MOVE, order, by=CAROL, person=person), office.read(FIND, {}, order, by=CAROL)):
            with refused("RECORD_NOT_FOUND") as caught:
                await call
            answers.append(seen_by_agent(caught))
    assert all(answer == answers[0] for answer in answers)
    assert person.prompts == []


async def test_a_read_stays_within_the_tenant_and_the_active_organisation(office):
    assert await office.read_all(FIND) == ["3", "2", "1"]
    assert await office.read_all(FIND, by=replace(BOB, org="south")) == ["4"]
    assert await office.read_all(FIND, by=GUS) == ["5"]


async def test_a_column_that_ignores_case_does_not_merge_tenants(start, sqlite):
    office = await start(sqlite, tables=TABLES.replace("tenant_id VARCHAR(20)", "tenant_id TEXT COLLATE NOCASE"))
    assert await office.read_all(FIND, limit=1) == ["3", "2", "1"]
    with refused("RECORD_NOT_FOUND"):
        await office.invoke(EDIT, MOVE, 6)


async def test_a_single_tenant_table_is_closed_to_other_tenants(start, sqlite):
    office = await start(sqlite, [SHOP[0] | {"tenant": {"fixed": "acme"}}, *SHOP[1:]])
    with refused("TENANT_SCOPE_VIOLATION"):
        await office.read(FIND, by=GUS)


@pytest.mark.parametrize("name", ["tenant_id", "org_id", "updated_by", "id"])
async def test_arguments_cannot_set_what_the_server_owns(quick_office, name):
    with refused("INVALID_ARGUMENT", field=name):
        await quick_office.invoke(EDIT, MOVE | {name: "globex"}, 1)


async def test_the_server_stamps_who_wrote_each_row_and_whose_a_new_one_is(office):
    placed = await office.invoke(PLACE, TWO_LINES, by=replace(BOB, org="south"))
    await office.invoke(EDIT, MOVE, 1)
    stamps = "SELECT tenant_id, org_id, created_org, created_by, updated_by FROM orders WHERE id = "
    assert office.database.rows(stamps + placed["recordId"]) == [("acme", "south", "south", "bob", "bob")]
    assert office.database.rows(stamps + "1") == [("acme", "north", None, None, "alice")]


async def test_a_service_token_discovers_and_reads_only_where_its_grant_says_so(start, sqlite):
    office = await start(sqlite)
    assert EDIT in await codes(office, SERVICE)
    with refused("USER_DELEGATION_REQUIRED"):
        await office.read(FIND, by=SERVICE)
    await office.deploy(SHOP, grants={FIND: {"allowService": True}})
    assert record_ids(await office.read(FIND, by=SERVICE)) == ["3", "2", "1"]
    last = (await office.audit())[-1]
    assert (last["user"], last["actorType"], last["serviceUser"]) == ("robot", "SERVICE", "robot")


async def test_a_private_capability_runs_only_in_the_process_and_is_never_listed(start, sqlite):
    office = await start(sqlite, [*OBJECTS, EDITING | {"visibility": "PRIVATE"}])
    outsider = await office.gateway.authenticate(await token_of(office, "--user", "alice"))
    with refused("FORBIDDEN"):
        await office.invoke(EDIT, MOVE, 1, by=outsider)
    with refused("FORBIDDEN"):
        await office.gateway.describe(outsider, EDIT)
    assert await codes(office, ALICE) == await codes(office, outsider) == []
    assert (await office.invoke(EDIT, MOVE, 1))["status"] == "SUCCESS"


async def test_a_policy_on_the_caller_alone_also_hides_the_capability(start, sqlite):
    office = await start(sqlite, [*SHOP, policy("bosses", REFUND, rule("'boss' in caller.roles", "Bosses only."))])
    assert REFUND not in await codes(office, ALICE)
    assert REFUND in await codes(office, replace(BOB, org="north"))
    with refused("FORBIDDEN"):
        await office.gateway.describe(ALICE, REFUND)
    with refused("POLICY_DENIED") as caught:
        await office.invoke(REFUND, {"amount": "1"}, 1)
    assert caught.value.message == "Bosses only."


async def test_a_rule_that_cannot_be_evaluated_denies(start, sqlite):
    office = await start(sqlite, [*SHOP, policy("early", EDIT, rule("record.note < 'z'"))])
    await office.invoke(EDIT, MOVE, 1)
    with refused("POLICY_ERROR"):
        await office.invoke(EDIT, MOVE, 3)


async def test_everything_comes_from_the_version_that_the_grant_resolves_to(start, sqlite):
    newer = EDITING | {"version": "1.1.0", "require": [], "returns": ["id", "status"]}
    next_major = EDITING | {"version": "2.0.0", "returns": ["total"]}
    office = await start(sqlite, [*SHOP, newer, next_major], grants={EDIT: {"version": "1.0.0"}})
    with refused("PRECONDITION_FAILED"):
        await office.invoke(EDIT, MOVE, 2)
    with refused("INVALID_ARGUMENT", field="version"):
        await office.invoke(EDIT, MOVE, 2, version="1.1.0")
    await office.deploy([*SHOP, newer, next_major], grants={EDIT: {"version": "1.0.0", "strategy": "FOLLOW_MAJOR"}})
    assert (await office.gateway.describe(ALICE, EDIT))["version"] == "1.1.0"
    assert (await office.invoke(EDIT, MOVE, 2))["record"] == {"id": 2, "status": "shipped"}


async def test_a_field_that_the_grant_hides_is_refused_like_one_that_does_not_exist(start, sqlite):
    narrow = {EDIT: {"allowedFields": ["city"]}, FIND: {"allowedFields": ["city"], "returns": ["city"]}}
    office = await start(sqlite, grants=narrow)
    described = [await office.gateway.describe(ALICE, code) for code in (EDIT, FIND)]
    assert not [name for name in ("phone", "customer_id") if name in str(described)]
    messages = []
    for name in ("phone", "phono"):
        with refused("INVALID_ARGUMENT", field=name) as caught:
            await office.invoke(EDIT, {name: "1"}, 1)
        messages.append(caught.value.message.replace(name, "?"))
    assert messages[0] == messages[1]
    assert (await office.read(FIND, record=1))["items"] == [{"recordId": "1", "record": {"city": "Oslo"}}]
    with refused("INVALID_ARGUMENT", field="total"):
        await office.read(FIND, {"total": {"from": 1}})


REVOCATIONS = [
    (["client", "desk"], "UNAUTHENTICATED"),
    (["user", "alice"], "UNAUTHENTICATED"),
    (["grant", "desk", EDIT], "FORBIDDEN"),
    (["capability", EDIT], "FORBIDDEN"),
    (["role", "alice", "clerk"], "FORBIDDEN"),
    (["permission", "alice", "work"], "FORBIDDEN"),
    (["membership", "alice", "north"], "ORG_SCOPE_VIOLATION"),
    (["token"], "UNAUTHENTICATED"),
]


@pytest.mark.parametrize(("what", "code"), REVOCATIONS, ids=[what[0] for what, _ in REVOCATIONS])
async def test_a_revocation_stops_the_waiting_call_and_the_next_until_it_is_restored(office, start, what, code):
    replica = await start(office.database, tables=None)
    token = await token_of(office, "--user", "alice")
    alice = await replica.gateway.authenticate(token)
    what = [*what, token] if what == ["token"] else what

    with refused(code):
        await office.invoke(EDIT, MOVE, 1, by=alice, person=Person(meanwhile=lambda: office.command("revoke", *what)))
    person = Person()
    with refused(code):
        await replica.invoke(EDIT, MOVE, 1, by=alice, person=person)
    assert (city_of(office), person.prompts, office.outcomes()) == ("Oslo", [], [code, code])
    assert await office.read_all(FIND, by=replace(GUS, client="kiosk")) == ["5"]

    await office.command("restore", *what)
    await replica.invoke(EDIT, MOVE, 1, by=alice)
    assert city_of(office) == "Bergen"


async def test_a_revocation_just_before_the_write_is_seen_inside_its_transaction(quick_office):
    quick_office.database.run(
        """
        CREATE TRIGGER late AFTER UPDATE ON capgate_audit WHEN NEW.outcome = 'EXECUTION_PENDING' BEGIN
          INSERT INTO capgate_revocations (kind, subject, name, revoked_at) VALUES ('permission', 'alice', 'work', '');
          UPDATE capgate_state SET revocation_counter = revocation_counter + 1;
        END
        """
    )
    with refused("FORBIDDEN"):
        await quick_office.invoke(EDIT, MOVE, 1)
    assert city_of(quick_office) == "Oslo"


@pytest.mark.parametrize(
    ("documents", "grants", "code"),
    [
        (SHOP, {EDIT: None}, "FORBIDDEN"),
        (SHOP, {EDIT: {"allowedFields": ["note"]}}, "INVALID_ARGUMENT"),
        ([*SHOP, policy("frozen", EDIT, rule("record.total < 0"))], None, "POLICY_DENIED"),
        ([*OBJECTS, EDITING | {"version": "1.1.0"}], None, "RECORD_CHANGED"),
    ],
)
async def test_a_snapshot_loaded_during_the_prompt_decides(quick_office, documents, grants, code):
    person = Person(meanwhile=lambda: quick_office.deploy(documents, grants=grants))
    with refused(code):
        await quick_office.invoke(EDIT, MOVE, 1, person=person)
    assert city_of(quick_office) == "Oslo"


async def test_a_token_that_expires_during_the_prompt_writes_nothing(quick_office, clock):
    brief = replace(ALICE, expires=clock.now + timedelta(seconds=30))
    with refused("UNAUTHENTICATED"):
        await quick_office.invoke(EDIT, MOVE, 1, by=brief, person=Person(meanwhile=lambda: clock.advance(seconds=30)))
    with refused("UNAUTHENTICATED"):
        await quick_office.gateway.authenticate("not-a-token")


async def test_the_rate_limit_is_for_each_user_and_never_cuts_off_an_accepted_prompt(start, sqlite, clock):
    office = await start(sqlite, client={"callsPerMinute": 2})
    alice, carol = (replace(each, token_id="a-token") for each in (ALICE, CAROL))
    await office.read(FIND, by=alice)
    await office.invoke(EDIT, MOVE, 1, by=alice)
    with refused("RATE_LIMITED") as caught:
        await office.read(FIND, by=alice)
    assert caught.value.code.retryable
    await office.read(FIND, by=carol)
    clock.advance(seconds=30)
    await office.read(FIND, by=alice)
    with refused("RATE_LIMITED"):
        await office.gateway.search(alice)
