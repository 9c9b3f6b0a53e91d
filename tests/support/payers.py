"""Unreliable clients that retry each payment with its key, and a comparison of what they heard with the tables."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count
from random import Random

from support.payments import payment
from support.staged_client import ACCEPT, DECLINE, Failed, StagedClient
from support.wire import PATIENCE_SECONDS

STAGES = ("request", "prompt", "answer")
LEAVINGS = [(how, stage) for how in ("drop", "cancel") for stage in STAGES]
BACK_OFF_SECONDS = 0.05
_MOST_TRIES = 2000
_PASSING = {"AUTHORIZATION_UNAVAILABLE", "AUDIT_UNAVAILABLE", "DATABASE_UNAVAILABLE", "OUTCOME_UNKNOWN", "TIMEOUT"}


@dataclass
class Ledger:
    """What the clients did and heard."""

    paid: dict = field(default_factory=dict)
    """For each number that was reported as written, the ID of its row."""
    accepted: set = field(default_factory=set)
    answers: dict = field(default_factory=dict)
    """The outcome that each request ID was given."""
    events: Counter = field(default_factory=Counter)
    finished: int = 0


class _Left(Exception):
    pass


class Payers:
    """Payment n is accepted, declined or left unanswered, and interrupted or not, as the seed and n decide."""

    def __init__(self, replicas, token, *, seed, leaving_share):
        self.ledger, self.stopping = Ledger(), False
        self._replicas, self._token, self._seed, self._leaving_share = replicas, token, seed, leaving_share
        self._numbers = count()

    async def keep_paying(self, era, home):
        """One client. It uses the replica `home` whenever that is up."""
        clients = {}
        try:
            while not self.stopping:
                await self._settle(next(self._numbers), era, home, clients)
                self.ledger.finished += 1
        finally:
            for client in clients.values():
                await client.close()

    async def _settle(self, number, era, home, clients):
        ledger, random = self.ledger, Random(f"{self._seed} {number}")
        [reply] = random.choices([ACCEPT, DECLINE, None], [92, 7, 1])
        leaving = random.choice(LEAVINGS) if random.random() < self._leaving_share else None
        if reply is None:
            leaving = (random.choice(["drop", "cancel"]), "prompt")
        for tries in range(_MOST_TRIES):
            up = [each for each in (self._replicas[home], *self._replicas) if each.port]
            port = up[tries % len(up)].port
            try:
                async with asyncio.timeout(PATIENCE_SECONDS):
                    if port not in clients:
                        clients[port] = StagedClient(port, self._token, era)
                        await clients[port].__aenter__()
                    outcome = await self._try(clients[port], number, reply, leaving, random)
            except _Left:
                await clients.pop(port).close()
                ledger.events[f"{era} {leaving[0]} at {leaving[1]}"] += 1
                if reply is None:
                    return
                leaving = None
                continue
            except (Failed, ConnectionError) as failure:
                # A 404 is for a session of a process that has been killed, or one that made room for another.
                assert "HTTP" not in str(failure) or str(failure).startswith(("HTTP 503", "HTTP 404")), failure
                await clients.pop(port).close()
                ledger.events["no answer"] += 1
            else:
                if self._is_final(number, reply, outcome):
                    return
            await asyncio.sleep(BACK_OFF_SECONDS)
        raise AssertionError(f"payment {number} was never settled")

    async def _try(self, client, number, reply, leaving, random):
        async def reach(stage):
            if leaving and leaving[1] == stage:
                # So that the server is at any point of its work.
                await asyncio.sleep(random.choice([0, random.uniform(0, 0.02)]))
                if leaving[0] == "cancel":
                    await client.cancel()
                raise _Left

        await client.ask(payment(number))
        await reach("request")
        if outcome := await client.receive():
            return outcome
        await reach("prompt")
        if reply is ACCEPT:
            self.ledger.accepted.add(number)
        await client.answer(reply)
        await reach("answer")
        return await client.receive()

    def _is_final(self, number, reply, outcome):
        ledger, code = self.ledger, outcome.get("errorCode", "SUCCESS")
        ledger.answers[outcome["requestId"]] = code
        ledger.events["stored result" if outcome.get("idempotentHit") else code] += 1
        if code == "SUCCESS":
            assert number in ledger.accepted, f"payment {number} succeeded before anyone accepted it"
            ledger.paid[number] = int(outcome["created"][0]["recordId"])
            return True
        if code == "CONFIRMATION_DECLINED" and reply is DECLINE:
            return True
        # A waiting call in a session ends as expired if its caller could not be checked for a moment.
        assert code in _PASSING or code == "CONFIRMATION_EXPIRED", outcome
        return False


def discrepancies(database, ledger):
    """For each kind of fault, the cases of it. Only the tables and the clients' own notes are consulted."""
    payments = database.rows("SELECT id, account_id, number, amount FROM payments")
    rows_of, sums = defaultdict(list), Counter()
    for row_id, account, number, amount in payments:
        rows_of[number].append(row_id)
        sums[account] += amount
    audit = database.rows("SELECT request_id, outcome, idempotent_hit, user_name, prompt_request_id FROM capgate_audit")
    outcomes = {(request, outcome) for request, outcome, *_ in audit}
    writers = Counter(
        request
        for request, outcome, is_hit, user, prompt in audit
        if outcome == "SUCCESS" and not is_hit and user == "alice" and prompt
    )
    log = database.rows("SELECT request_id, object, record_id FROM capgate_execution_log")
    creators = {int(record): request for request, of, record in log if of == "bank/payment"}
    updated = {request: int(record) for request, of, record in log if of == "bank/account"}
    receipts = Counter(request for (request,) in database.rows("SELECT request_id FROM capgate_receipts"))
    expected = Counter(creators.get(row_id) for row_id, *_ in payments)
    logged = Counter(request for request, *_ in log)
    return {
        "lost": [number for number, row_id in ledger.paid.items() if row_id not in rows_of.get(number, ())],
        "doubled": [number for number, rows in rows_of.items() if len(rows) > 1],
        "unconfirmed": [number for number in rows_of if number not in ledger.accepted],
        "unaudited": [
            number
            for row_id, account, number, _ in payments
            if writers[request := creators.get(row_id)] != 1 or updated.get(request) != account
        ],
        "altered": [
            number
            for _, account, number, amount in payments
            if (str(account), amount) != (payment(number)["recordId"], payment(number)["arguments"]["amount"])
        ],
        "partly written": [
            account
            for account, balance in database.rows("SELECT id, balance FROM accounts")
            if balance != sums[account]
        ],
        "without a receipt": list(expected - receipts),
        "recorded but not written": list((writers - expected) | (receipts - expected) | (logged - expected - expected)),
        "written but reported as not": [
            request for request in expected if ledger.answers.get(request) not in (None, "SUCCESS", "OUTCOME_UNKNOWN")
        ],
        "answered but not audited": [
            request
            for request, code in ledger.answers.items()
            if code not in _PASSING and (request, code) not in outcomes
        ],
    }
