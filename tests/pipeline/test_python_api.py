"""The surface of `import capgate`, and its page in the manual."""

import inspect
import pickle
import re
import shutil
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace
from datetime import UTC, datetime

import pytest

import capgate
from support import REPOSITORY
from support.actors import Person
from support.offices import ALICE, BOB, compiled, policy, refused, rule
from support.orders import EDIT, FIND, REFUND, SHOP, TABLES

pytestmark = pytest.mark.anyio

PAGE = (REPOSITORY / "docs/python.md").read_text(encoding="utf-8")
NOT_FOR_THE_ENGINE = {"mcp", "mcp_types", "click", "starlette", "uvicorn", "httpx2", "capgate_server", "capgate_cli"}


def test_the_example_prints_what_the_page_says_and_imports_no_server(shop):
    code, expected = re.search(r"```python\n(.*?)```\s*```text\n(.*?)```", PAGE, re.DOTALL).groups()
    (shop.root / "examples").mkdir()
    shutil.copy(REPOSITORY / "examples/shop.sql", shop.root / "examples")
    code += f"import sys; assert not (loaded := {NOT_FOR_THE_ENGINE} & sys.modules.keys()), loaded"
    command = [sys.executable, "-X", "utf8", "-c", code]
    run = subprocess.run(command, cwd=shop.root, input="y\n", capture_output=True, encoding="utf-8")
    assert run.stderr == ""
    assert re.sub("Fingerprint: .*", "Fingerprint: …", run.stdout) == expected.replace("[y/N] y\n", "[y/N] ")


def test_the_page_names_everything_public():
    methods = [name for name, _ in inspect.getmembers(capgate.Gateway) if not name.startswith("_")]
    names = [*capgate.__all__, *methods, *inspect.signature(capgate.Identity).parameters]
    assert [name for name in names if not re.search(rf"`(await |async with )?{name}\b", PAGE)] == []
    assert all(getattr(capgate, name).__name__ == name for name in dir(capgate))


@pytest.fixture(scope="module")
def rules(tmp_path_factory):
    limits = [
        rule("'boss' in caller.roles", "Ask a boss.", when="args.amount > 200", name="large"),
        rule("record.total > 0", name="paid"),
        rule("now.getFullYear() < 2900", name="in-time"),
    ]
    return compiled(tmp_path_factory.mktemp("rules"), [*SHOP, policy("limits", REFUND, *limits)])


def test_a_decision_needs_only_a_caller_and_a_code(rules):
    for caller in (ALICE, capgate.resolve_caller(rules, ALICE)):
        assert capgate.decide(rules, caller, EDIT)
        assert capgate.decide(rules, caller, FIND)
        assert not capgate.decide(rules, caller, FIND, operation="invoke")
        assert not capgate.decide(rules, caller, "shop.no.such")
    with pytest.raises(FrozenInstanceError):
        capgate.decide(rules, ALICE, EDIT).allowed = False


@pytest.mark.parametrize(
    ("request_", "code", "deciding"),
    [
        ({"arguments": {"amount": "200"}, "record": {"total": "1"}}, None, None),
        ({"arguments": {"amount": "200.01"}, "record": {"total": "1"}}, "POLICY_DENIED", "limits/large"),
        ({"arguments": {"amount": "1"}, "record": {"total": 0}}, "POLICY_DENIED", "limits/paid"),
        ({"arguments": {"amount": "1"}, "record": {}}, "POLICY_ERROR", "limits/paid"),
        ({"arguments": {"amount": "1"}}, "POLICY_ERROR", "limits/paid"),
        ({"arguments": {"amount": "1"}, "record": {"total": "much"}}, "INVALID_ARGUMENT", "arguments"),
        ({"record": {"total": 0}}, "INVALID_ARGUMENT", "arguments"),
        (
            {"arguments": {"amount": "1"}, "record": {"total": 1}, "now": datetime(2900, 1, 1, tzinfo=UTC)},
            "POLICY_DENIED",
            "limits/in-time",
        ),
    ],
)
def test_a_decision_on_a_request_names_the_deciding_rule(rules, request_, code, deciding):
    decision = capgate.decide(rules, ALICE, REFUND, **request_)
    assert (decision.allowed, decision.code, decision.rule) == (code is None, code, deciding)


@pytest.mark.parametrize("misuse", [{"operation": "write"}, {"now": datetime(2030, 1, 1)}])
def test_a_misused_decision_raises(rules, misuse):
    with pytest.raises(ValueError, match=next(iter(misuse))):
        capgate.decide(rules, ALICE, EDIT, **misuse)


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"scopes": f"capability:invoke:{EDIT}"}, "scopes"),
        ({"scopes": [None]}, "scopes"),
        ({"client": None}, "client"),
        ({"user": 7}, "user"),
        ({"user": "\ud800"}, "user"),
        ({"org": ["north"]}, "org"),
        ({"expires": datetime(2030, 1, 1)}, "expires"),
        ({"profile": {"tenant": "acme"}}, "profile"),
        ({"profile": capgate.User(tenant="acme", roles="clerk")}, "roles"),
    ],
)
def test_an_identity_with_a_field_of_the_wrong_type_cannot_be_made(fields, named):
    with pytest.raises((TypeError, ValueError), match=f"`{named}` must be"):
        replace(ALICE, **fields)


async def test_a_user_whom_the_manifests_do_not_list_is_described_by_a_profile(quick_office):
    def customer(**attributes):
        profile = capgate.User(tenant="acme", orgs=["north"], roles={"customer"}, attributes=attributes)
        return capgate.Identity(client="desk", user="dana", scopes=["capability:read"], profile=profile)

    assert await quick_office.read_all(FIND, by=customer(customer_id=8, undeclared=[])) == ["3"]
    assert await quick_office.read_all(FIND, by=customer(customer_id=7)) == ["2", "1"]
    assert await quick_office.read_all(FIND, by=customer()) == []
    for unfit in (customer(customer_id="seven"), replace(customer(customer_id=7), user="")):
        with refused("UNAUTHENTICATED"):
            await quick_office.read(FIND, by=unfit)


async def test_a_misused_gateway_raises_before_anything_is_audited(quick_office):
    with pytest.raises(TypeError, match="`confirm`"):
        await quick_office.invoke(EDIT, {}, 1, person=True)
    for not_an_identity in ("alice", capgate.resolve_caller(quick_office.snapshot, ALICE)):
        with pytest.raises(TypeError, match="`identity`"):
            await quick_office.read(FIND, by=not_an_identity)
    with pytest.raises(TypeError, match="`snapshot`"):
        await quick_office.gateway.load("build/snapshot.json")
    assert quick_office.outcomes() == []


async def test_reusing_the_arguments_during_the_prompt_does_not_change_the_call(quick_office):
    arguments = {"city": "Bergen"}
    result = await quick_office.invoke(EDIT, arguments, 1, person=Person(meanwhile=arguments.clear))
    assert result["record"]["city"] == "Bergen"


async def test_a_database_that_is_not_ready_is_refused_with_the_remedy(rules, sqlite):
    sqlite.run(TABLES.replace("stock", "stocks"))
    for problem in ("capgate migrate", "no column `stock`"):
        with pytest.raises(capgate.SetupError, match=problem):
            async with capgate.open_gateway(rules, sqlite.url):
                pass
        await capgate.migrate(sqlite.url)


async def test_a_snapshot_that_does_not_fit_leaves_the_old_one_serving(quick_office):
    with pytest.raises(capgate.SetupError, match="no table"):
        await quick_office.deploy([SHOP[0] | {"table": "gone"}, *SHOP[1:]])
    assert await quick_office.read_all(FIND) == ["3", "2", "1"]


async def test_an_error_survives_pickling(quick_office):
    with refused("ORG_SCOPE_VIOLATION") as caught:
        await quick_office.read(FIND, by=BOB)
    assert pickle.loads(pickle.dumps(caught.value)).to_wire() == caught.value.to_wire()
