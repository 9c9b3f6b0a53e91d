"""Each statement, commit and packet of an invoke fails in turn. The answer, the rows and the audit must agree."""

from contextlib import AsyncExitStack, asynccontextmanager
from itertools import count

import pytest

import capgate
from capgate.runtime.service import open_service
from support.actors import Person, new_key
from support.faults import COMMIT, StepFaults, proxied
from support.offices import ALICE, Office, compiled
from support.orders import PLACE, SHOP, TABLES
from support.stores import outcome

pytestmark = pytest.mark.anyio

ORDER = {"customer_id": 7, "city": "Bergen", "lines": [{"product": 1, "quantity": 1}]}
OPEN = ("AWAITING_CONFIRMATION", "EXECUTION_PENDING")
# What grows with each order, and by how much.
TRACES = {
    "SELECT COUNT(*) FROM orders": 1,
    "SELECT COUNT(*) FROM items": 1,
    "SELECT -stock FROM products WHERE id = 1": 1,
    "SELECT COUNT(*) FROM capgate_receipts WHERE result IS NOT NULL": 1,
    "SELECT COUNT(*) FROM capgate_receipts": 1,
    "SELECT COUNT(*) FROM capgate_history": 2,
    "SELECT COUNT(*) FROM capgate_execution_log": 3,
    "SELECT COUNT(*) FROM capgate_audit WHERE outcome = 'SUCCESS' AND NOT idempotent_hit": 1,
    """SELECT COUNT(*) FROM capgate_execution_log l JOIN capgate_audit a ON a.request_id = l.request_id
       WHERE a.outcome = 'SUCCESS' AND NOT a.idempotent_hit""": 3,
}


class Trial:
    """One order with a key of its own, seen from the tables."""

    def __init__(self, office):
        self.office, self.key, self.before = office, new_key(), self._traces(office)

    @staticmethod
    def _traces(office):
        [row] = office.database.rows("SELECT " + ", ".join(f"({query})" for query in TRACES))
        return row

    async def call(self, person=None):
        try:
            self.result = await self.office.invoke(PLACE, ORDER, key=self.key, person=person)
        except capgate.CallError as error:
            self.request_id = error.request_id
            assert error.to_wire()["retryable"] or error.code == "CONFIRMATION_DECLINED", error.code
            return error.code
        self.request_id = self.result["requestId"]
        return self.result["status"]

    def writes(self):
        """How often the order was written. Fails if it was written in part."""
        grown = [now - before for now, before in zip(self._traces(self.office), self.before, strict=True)]
        assert grown == [grown[0] * each for each in TRACES.values()]
        return grown[0]

    def audited(self):
        query = f"SELECT outcome FROM capgate_audit WHERE request_id = '{self.request_id}' ORDER BY id"
        return [outcome for (outcome,) in self.office.database.rows(query)]

    async def retry(self, *, was_written):
        person = Person()
        assert await self.call(person) == "SUCCESS"
        assert (self.result["idempotentHit"], len(person.prompts)) == (was_written, 0 if was_written else 1)
        assert self.writes() == 1


@pytest.fixture
def opened(tmp_path, clock, monkeypatch):
    @asynccontextmanager
    async def opened(database, url=None):
        database.run(f"{TABLES}; UPDATE products SET stock = 10000")
        await capgate.migrate(database.url)
        snapshot = compiled(tmp_path / "office", SHOP)
        async with AsyncExitStack() as stack:
            if server := getattr(database, "server", None):
                # One connection for the hundreds of looks at the tables.
                connection = server.wait(server.connect(database.name))
                stack.callback(lambda: server.wait(server.disconnect(connection)))
                monkeypatch.setattr(database, "rows", lambda query: server.wait(server.fetch(connection, query)))
            service = await stack.enter_async_context(open_service(snapshot, url or database.url, clock=clock))
            office = Office(capgate.Gateway(service), database, tmp_path / "office", snapshot)
            # A first call takes steps that no later one does.
            await office.invoke(PLACE, ORDER)
            yield office, service.database
            clock.advance(hours=1)
            await office.gateway.sweep()
            assert not set(OPEN) & set(office.outcomes())

    return opened


def is_the_writes_commit(step):
    return step.startswith(COMMIT) and "capgate_execution_log" in step


def right_answers(step, *, takes_effect, stays_down):
    if is_the_writes_commit(step):
        if stays_down:
            return {"OUTCOME_UNKNOWN"}
        return {"SUCCESS"} if takes_effect else {"OUTCOME_UNKNOWN", "DATABASE_UNAVAILABLE"}
    if any(table in step for table in ("capgate_audit", "capgate_execution_log", "capgate_history")):
        return {"AUDIT_UNAVAILABLE"}
    is_about_the_caller = "revocation" in step and "capgate_receipts" not in step
    return {"AUTHORIZATION_UNAVAILABLE" if is_about_the_caller else "DATABASE_UNAVAILABLE"}


@pytest.mark.parametrize(
    ("takes_effect", "stays_down"),
    [(False, False), (True, False), (True, True)],
    ids=["before it takes effect", "after it takes effect", "and the database stays down"],
)
async def test_each_step_of_an_accepted_invoke_fails_in_turn(opened, database, takes_effect, stays_down):
    async with opened(database) as (office, inside):
        faults, answers, faults_met = StepFaults(inside, database.dialect), set(), []
        for step in count():
            trial = Trial(office)
            faults.arm(step, takes_effect=takes_effect, stays_down=stays_down)
            answer, failed = await trial.call(), faults.failed
            faults.arm(None)
            if failed is None:
                break
            answers.add(answer)
            faults_met.append(failed)
            assert answer in right_answers(failed, takes_effect=takes_effect, stays_down=stays_down), failed
            was_written = takes_effect and is_the_writes_commit(failed)
            assert trial.writes() == was_written, failed
            audited = trial.audited()
            if was_written:
                assert audited == ["SUCCESS"], failed
            elif stays_down:
                assert set(audited) <= set(OPEN), failed
            else:
                assert audited[-1] == ("EXECUTION_PENDING" if answer == "OUTCOME_UNKNOWN" else answer), failed
            await trial.retry(was_written=was_written)
            assert database.value("SELECT COUNT(*) FROM capgate_audit WHERE outcome = 'EXECUTION_PENDING'") == 0, failed
        assert answers >= {"AUTHORIZATION_UNAVAILABLE", "AUDIT_UNAVAILABLE", "DATABASE_UNAVAILABLE"}
        assert any(map(is_the_writes_commit, faults_met))


@pytest.mark.parametrize("takes_effect", [False, True], ids=["before it takes effect", "after it takes effect"])
async def test_each_step_of_a_declined_invoke_fails_in_turn(opened, database, takes_effect):
    async with opened(database) as (office, inside):
        faults, trial = StepFaults(inside, database.dialect), Trial(office)
        for step in count():
            faults.arm(step, takes_effect=takes_effect)
            answer, failed = await trial.call(Person(accepts=False)), faults.failed
            assert trial.writes() == 0, failed
            assert answer == "CONFIRMATION_DECLINED" or answer.endswith("_UNAVAILABLE"), failed
            # The one thing that cannot be audited is the failure of the call's last audit row.
            assert trial.audited()[-1] == answer or (answer == "AUDIT_UNAVAILABLE" and "UPDATE capgate_audit" in failed)
            if failed is None:
                break
        faults.arm(None)
        assert step > 5
        await trial.retry(was_written=False)


@pytest.mark.parametrize("takes_effect", [False, True], ids=["before it takes effect", "after it takes effect"])
async def test_each_step_of_a_retry_fails_in_turn(opened, database, takes_effect):
    async with opened(database) as (office, inside):
        faults, trial = StepFaults(inside, database.dialect), Trial(office)
        await trial.retry(was_written=False)
        for step in count():
            faults.arm(step, takes_effect=takes_effect)
            answer, failed = await trial.call(person := Person()), faults.failed
            assert (trial.writes(), person.prompts, trial.audited()[-1]) == (1, [], answer), failed
            if failed is None:
                break
            assert answer in right_answers(failed, takes_effect=takes_effect, stays_down=False), failed
        faults.arm(None)
        assert (answer, step > 3) == ("SUCCESS", True)


async def test_an_acceptance_that_is_sent_again_never_hears_that_nothing_was_written(opened, database, clock):
    request = {"capabilityCode": PLACE, "idempotencyKey": new_key(), "arguments": ORDER}
    async with opened(database) as (office, _), open_service(office.snapshot, database.url, clock=clock) as service:
        prompt = await service.propose(ALICE, request, new_key(), can_confirm=True)
        await service.answer(ALICE, request, new_key(), state=prompt.state, accepted=True)
        faults = StepFaults(service.database, database.dialect)
        for step in count():
            faults.arm(step)
            answer = await outcome(service.answer(ALICE, request, new_key(), state=prompt.state, accepted=True))
            if faults.failed is None:
                break
            assert answer == "SUCCESS" or answer.endswith("_UNAVAILABLE"), faults.failed
    assert (answer, any("capgate_receipts" in each for each in faults.steps)) == ("SUCCESS", True)


@pytest.mark.parametrize("delivered", [False, True], ids=["lost", "delivered"])
async def test_the_connection_is_cut_at_each_packet_of_an_invoke(opened, server_database, delivered):
    async with proxied(server_database) as proxy, opened(server_database, proxy.url) as (office, _):
        answers = set()
        for packet in count():
            trial, numbers = Trial(office), count()
            proxy.arm(lambda sent, packet=packet, numbers=numbers: next(numbers) == packet, delivered=delivered)
            answers.add(answer := await trial.call())
            proxy.disarm()
            if not proxy.has_cut:
                break
            assert answer == "SUCCESS" or answer.endswith("_UNAVAILABLE"), packet
            assert trial.writes() == (answer == "SUCCESS"), packet
            assert trial.audited()[-1] == answer, packet
            await trial.retry(was_written=answer == "SUCCESS")
            # A new connection prepares its statements in further packets, which would shift the count.
            await office.invoke(PLACE, ORDER)
        assert answers >= {"SUCCESS", "AUDIT_UNAVAILABLE"}


@pytest.mark.parametrize("anyio_backend", [("asyncio", {"use_uvloop": True})], ids=["uvloop"])
async def test_a_database_that_resets_each_new_connection_is_unavailable(opened, server_database, anyio_backend):
    """As one that is crashing does. On uvloop, which the server runs on, a closed transport raises RuntimeError."""
    async with proxied(server_database) as proxy, opened(server_database, proxy.url) as (office, _):
        trial, proxy.turns_away = Trial(office), True
        await proxy.reset_connections()
        assert {await trial.call() for _ in range(20)} == {"AUTHORIZATION_UNAVAILABLE"}
        proxy.turns_away = False
        await trial.retry(was_written=False)


async def test_an_unforeseen_error_after_a_doubtful_commit_does_not_deny_the_write(opened, database):
    """A driver may raise anything while its server goes down."""
    async with opened(database) as (office, inside):
        faults = StepFaults(inside, database.dialect)
        await Trial(office).call()
        [commit] = [number for number, step in enumerate(faults.steps) if is_the_writes_commit(step)]
        trial = Trial(office)
        faults.arm(commit, takes_effect=True, stays_down=True, down_with=RuntimeError)
        answer = await trial.call()
        faults.arm(None)
        assert (answer, trial.writes()) == ("OUTCOME_UNKNOWN", 1)
