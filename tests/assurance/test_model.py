"""Random histories on two replicas, held to an independent model after every step. `SOAK=1` runs far more.

After each step the outcome, the business rows, the audit and the execution log must all equal the model's. So no write
lacks authority or acceptance, no key writes twice, no success is missing and no write is unaudited.
"""

import asyncio
import os
from collections import Counter
from copy import deepcopy
from itertools import permutations
from random import Random

import pytest

from support.ideal_shop import CODES, EDIT, NEW_ORDER, PLACE, REFUND, USERS, IdealShop, Manifests, Request
from support.real_shop import real_shop

pytestmark = pytest.mark.anyio

SEEDS = range(40 if os.environ.get("SOAK") == "1" else 1)
STEPS = 1000

PLACES = [("acme", "north")] * 4 + [("acme", "south"), ("globex", "north"), ("globex", "north"), ("ACME", "north")]
USUAL_HOLDERS = [("alice", None), ("bob", "north"), ("bob", "south"), ("carol", None), ("gus", None)]
ODD_HOLDERS = [("ivan", None), ("bob", None), ("alice", "south"), (None, None)]
NARROW_SCOPES = ["read", "invoke", f"invoke:{EDIT}"]
REFUSALS = (
    "UNAUTHENTICATED INSUFFICIENT_SCOPE FORBIDDEN TENANT_SCOPE_VIOLATION ORG_SCOPE_VIOLATION USER_DELEGATION_REQUIRED "
    "POLICY_DENIED PRECONDITION_FAILED INVALID_ARGUMENT RECORD_NOT_FOUND RECORD_CHANGED CONSTRAINT_VIOLATION "
    "CONFIRMATION_REQUIRED CONFIRMATION_DECLINED CONFIRMATION_EXPIRED IDEMPOTENCY_CONFLICT"
).split()


class History:
    """Picks each step, and takes it in both shops. Changes aim at an open prompt, since that is where they matter."""

    def __init__(self, seed, ideal, real):
        self.random, self.ideal, self.real = Random(seed), ideal, real
        self.manifests = [Manifests(), Manifests()]
        self.usual_tokens, self.odd_tokens = [], []
        self.steps, self.seen = [], Counter()

    async def begin(self):
        for number, (tenant, org) in enumerate(PLACES, start=1):
            facts = {"id": number, "tenant_id": tenant, "org_id": org, "customer_id": 7 + number % 2, "city": "Oslo"}
            self.ideal.orders[number] = NEW_ORDER | facts | {"updated_by": None}
            await self.real.sql(f"INSERT INTO orders ({', '.join(facts)}) VALUES (:{', :'.join(facts)})", facts)
        for client in ("desk", "kiosk"):
            for holder in USUAL_HOLDERS:
                self.usual_tokens.append(await self.real.issue(client, *holder, "*", 10**8))
            for holder in ODD_HOLDERS:
                self.odd_tokens.append(await self.real.issue(client, *holder, "*", 10**8))
        for scope in NARROW_SCOPES:
            self.odd_tokens.append(await self.real.issue("desk", "alice", None, scope, 10**8))

    async def step(self):
        weights = {
            self.propose: 22,
            self.send_again: 11,
            self.retry_after_a_change: 2,
            self.answer: 22,
            self.answer_wrongly: 6,
            self.race: 5,
            self.read: 4,
            self.revoke: 5,
            self.restore: 15 * len(self.ideal.revoked),
            self.reload: 4,
            self.change_a_row: 8,
            self.let_time_pass: 2,
            self.issue_a_brief_token: 1,
        }
        [move] = self.random.choices(list(weights), list(weights.values()))
        await (move if self.open_questions() or move == self.restore else self.recover)()
        assert await self.real.contents() == contents_of(self.ideal)

    async def recover(self):
        """No prompt is open. Perhaps none can be, so that a run would be stuck without a change of snapshot."""
        await (self.reload if self.ideal.questions and self.chance(0.02) else self.propose)()

    def chance(self, probability):
        return self.random.random() < probability

    def replica(self):
        return self.random.randrange(2)

    def token(self):
        return self.random.choice(self.odd_tokens if self.chance(0.17) else self.usual_tokens)

    def open_questions(self):
        return [name for name, each in self.ideal.questions.items() if each.is_open and each.deadline > self.ideal.now]

    def question(self):
        """The name of an open prompt if there is one, and the prompt."""
        name = self.random.choice(self.open_questions()[-4:] or list(self.ideal.questions))
        return name, self.ideal.questions[name]

    def arguments(self, code):
        pick = self.random.choice
        if code == REFUND:
            return {"amount": pick([0, 1, 2, 3, 5, 8, 13, 25, 40])}
        city = {"city": f"city {self.random.randrange(1000)}"}
        if code == PLACE:
            return city | {"id": self.random.randrange(1, 60), "customer_id": pick([7, 8])}
        return city | pick([{}, {"note": pick("abc")}, {"note": pick("abc")}, {"customer_id": pick([7, 8])}])

    def request(self, token):
        code = self.random.choice([EDIT, EDIT, REFUND, REFUND, PLACE])
        user = USERS[token.user or "alice"]
        place = (user.tenant, token.org or user.orgs[0])
        own = [number for number, row in self.ideal.orders.items() if (row["tenant_id"], row["org_id"]) == place]
        record = self.random.choice(own[:4] if own and self.chance(0.85) else [*range(1, len(PLACES) + 1), 99])
        key = f"key-{self.random.randrange(3) if self.chance(0.15) else len(self.steps) + 3:016}"
        return Request(code, None if code == PLACE else record, key, self.arguments(code))

    def note(self, *step):
        """Returns a request ID."""
        self.steps.append(step)
        return f"request-{len(self.steps):06}"

    def count(self, verb, outcome):
        if isinstance(outcome, dict):
            outcome = "replayed" if outcome["replayed"] else "written"
        self.seen[verb, outcome if isinstance(outcome, str) else "rows"] += 1

    async def call(self, verb, *details):
        replica = self.replica()
        request_id = self.note(verb, replica, *details)
        expected = getattr(self.ideal, verb)(request_id, self.manifests[replica], *details)
        assert await getattr(self.real, verb)(request_id, replica, *details) == expected
        self.count(verb, expected)

    async def read(self):
        await self.call("read", self.token())

    async def propose(self):
        token = self.token()
        await self.call("propose", token, self.request(token), not self.chance(0.05))

    async def send_again(self):
        """A key that is used or in use: as it was, from someone else, or with other arguments."""
        question = self.random.choice(list(self.ideal.questions.values())[-12:])
        token, request = self.vary(question) if self.chance(0.4) else (question.token, question.request)
        await self.call("propose", token, request, True)

    async def retry_after_a_change(self):
        """A stored result shows only what its caller may see now."""
        name, question = self.question()
        token, request = question.token, question.request
        await self.call("answer", token, request, name, True)
        if order := self.ideal.orders.get(request.record):
            column = self.random.choice(["tenant_id", "org_id"])
            before = order[column]
            await self.change(order["id"], {column: "elsewhere"})
            await self.call("propose", token, request, True)
            await self.change(order["id"], {column: before})

    def vary(self, question):
        token, request = question.token, question.request
        if self.chance(0.3):
            return token, request._replace(arguments=self.arguments(request.code))
        near = [each for each in self.usual_tokens if each.user == token.user or each.client == token.client]
        return self.random.choice(near), request

    async def answer(self):
        name, question = self.question()
        accepted = self.random.choices([True, False, None], [17, 2, 1])[0]
        await self.call("answer", question.token, question.request, name, accepted)

    async def answer_wrongly(self):
        """Again, late, as another caller, or for another request."""
        if self.chance(0.5):
            name, question = self.question()
            await self.call("answer", *self.vary(question), name, True)
        else:
            name, question = self.random.choice(list(self.ideal.questions.items())[-15:])
            await self.call("answer", question.token, question.request, name, True)

    async def race(self):
        """Accept rival prompts at once. What comes of it must be what some order of them would give."""
        _, first = self.question()
        if first.request.code == REFUND:  # Leave room for one of two such refunds, but not for both.
            order = self.ideal.orders[first.request.record]
            await self.change(order["id"], {"total": order["refunded"] + first.request.arguments["amount"]})
        twin_or_rival = (
            first.request if self.chance(0.5) else first.request._replace(key=f"rival-{len(self.steps):016}")
        )
        await self.call("propose", first.token, twin_or_rival, True)
        calls = []
        for name in self.open_questions()[-4:]:
            question, replica = self.ideal.questions[name], self.replica()
            if len(calls) < 3 and (question.request.record == first.request.record or self.chance(0.3)):
                details = (question.token, question.request, name, True)
                calls.append((self.note("answer at once", replica, *details), replica, *details))
        outcomes = await asyncio.gather(*(self.real.answer(*call) for call in calls))
        contents = await self.real.contents()
        for order in permutations(zip(calls, outcomes, strict=True)):
            trial = deepcopy(self.ideal)
            agreed = [trial.answer(id_, self.manifests[at], *rest) == outcome for (id_, at, *rest), outcome in order]
            if all(agreed) and contents_of(trial) == contents:
                vars(self.ideal).update(vars(trial))
                self.seen["race", len(calls) > 1] += 1
                return
        raise AssertionError(f"no order of the last {len(calls)} steps gives {outcomes} and these rows")

    async def revoke(self):
        _, question = self.question()
        token, code = question.token, question.request.code
        user = USERS[token.user]
        switches = [
            ("token", token.id, ""),
            ("client", token.client, ""),
            ("grant", token.client, code),
            ("user", token.user, ""),
            ("role", token.user, self.random.choice(user.roles)),
            ("permission", token.user, "refund" if code == REFUND else "edit"),
            ("membership", token.user, token.org or user.orgs[0]),
            ("capability", code, ""),
        ]
        # In turn, so that a short run meets every kind.
        switch = switches[self.seen["revoke"] % len(switches)]
        self.seen["revoke"] += 1
        self.note("revoke", switch)
        self.ideal.revoked.add(switch)
        await self.real.revoke(self.replica(), switch)
        await self.perhaps_accept(question)

    async def perhaps_accept(self, question):
        if self.chance(0.7):
            name = next(name for name, each in self.ideal.questions.items() if each is question)
            await self.call("answer", question.token, question.request, name, True)

    async def restore(self):
        # Token IDs are random, so they cannot set the order.
        switches = sorted(self.ideal.revoked, key=lambda each: self.steps.index(("revoke", each)))
        switch = self.random.choice(switches)
        self.note("restore", switch)
        self.ideal.revoked.remove(switch)
        await self.real.restore(self.replica(), switch)

    async def reload(self):
        _, question = self.question()
        changes = {
            "edit_version": "2.0.0",
            "edit_fields": ("city",),
            "edit_returns_note": False,
            "withheld": ((question.token.client, self.random.choice([question.request.code, *CODES])),),
            "kiosk_tenants": ("acme",),
            "refund_grant_expires": self.ideal.now + self.random.choice([0, 60]),
            "refund_cap": 4,
            "placing_needs_boss": True,
            "own_orders_only": False,
            "service_may_read": True,
        }
        manifests = Manifests(**{name: value for name, value in changes.items() if self.chance(0.3)})
        for replica in self.random.choice([[0], [1], [0, 1]]):
            self.note("load", replica, manifests)
            self.manifests[replica] = manifests
            await self.real.load(replica, manifests)
        await self.perhaps_accept(question)

    async def change_a_row(self):
        _, question = self.question()
        number, pick = question.request.record or 1, self.random.choice
        tenant, org = pick(PLACES)
        change = pick(
            [
                {"fee": self.random.randrange(100)},
                {"fee": self.random.randrange(100), "status": "open"},
                {"status": pick(["shipped", "open"])},
                {"total": self.ideal.orders[number]["refunded"] + pick([3, 30, 60]), "status": "open"},
                {"customer_id": pick([7, 8]), "city": "elsewhere"},
                {"tenant_id": tenant, "org_id": org},
            ]
        )
        await self.change(number, change)
        await self.perhaps_accept(question)

    async def change(self, number, change):
        self.note("change", number, change)
        self.ideal.orders[number] |= change
        assignments = ", ".join(f"{name} = :{name}" for name in change)
        await self.real.sql(f"UPDATE orders SET {assignments} WHERE id = {number}", change)

    async def let_time_pass(self):
        _, question = self.question()
        left = max(1, question.deadline - self.ideal.now)
        self.ideal.now += self.random.choice([1, 30, 60, left - 1, left, left + 1])
        self.note("time", self.ideal.now)
        if self.chance(0.5):
            assert await self.real.sweep(self.replica()) == self.ideal.sweep()
        await self.perhaps_accept(question)

    async def issue_a_brief_token(self):
        token = await self.real.issue("desk", *self.random.choice(USUAL_HOLDERS), "*", self.ideal.now + 30)
        self.note("issue", token)
        self.odd_tokens.append(token)
        await self.call("propose", token, self.request(token), True)


def contents_of(ideal):
    audit = [(request_id, *facts) for request_id, facts in sorted(ideal.audit.items())]
    return {"orders": ideal.orders, "refunds": sorted(ideal.refunds), "audit": audit, "log": sorted(ideal.log)}


def not_reached(seen):
    """What a history must have met, if it is to show anything."""
    goals = {
        "writes": seen["answer", "written"] >= 50,
        "stored results": seen["propose", "replayed"] >= 10,
        "races": seen["race", True] >= 10,
        "each kind of revocation, twice": seen["revoke"] >= 16,
        "refusals after a prompt": sum(seen["answer", code] > 0 for code in REFUSALS) >= 9,
    } | {code: seen["propose", code] + seen["answer", code] > 0 for code in REFUSALS}
    return [goal for goal, is_reached in goals.items() if not is_reached]


@pytest.mark.parametrize("seed", SEEDS)
async def test_every_history_matches_the_model(tmp_path, database, seed):
    ideal = IdealShop(orders={})
    async with real_shop(tmp_path / "project", database, lambda: ideal.now) as real:
        history = History(seed, ideal, real)
        await history.begin()
        try:
            # Who wins a race changes the rest of a history, so a fixed length would now and then fall short.
            while len(history.steps) < (4 * STEPS if not_reached(history.seen) else STEPS):
                await history.step()
        finally:
            print(*history.steps[-25:], sep="\n")
            print(len(history.steps), "steps:", history.seen)
    assert not_reached(history.seen) == []
