"""The rules that every engine is given, the requests put to it, and the right answers.

Capability i needs the tenant, role i mod 20, client i mod 10, fields within an allow-list and an amount of at most
100 + i.
"""

import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from benchmarks.report import expect

ROLES, CLIENTS, BATCH = 20, 10, 50
TENANT = "acme"
FIELDS = ["amount", "note"]
MIX = ["allowed"] * 5 + ["amount", "field", "role", "client", "tenant"]
"""Half of the requests are allowed, and the others each break one rule."""

_VERBS = "approve adjust refund transfer reserve release charge credit settle waive".split()
_NOUNS = "invoice order voucher deposit budget claim contract loan payout subscription ticket shipment fee".split()


class Capability(NamedTuple):
    code: str
    title: str
    role: str
    client: str
    limit: int


class User(NamedTuple):
    name: str
    tenant: str
    roles: tuple[str, ...]


class Request(NamedTuple):
    kind: str
    user: User
    client: str
    code: str
    amount: int
    fields: list[str]


@dataclass(frozen=True)
class Timing:
    """In seconds."""

    decision: float
    listing: float
    load: float | None = None


def capabilities(size: int) -> list[Capability]:
    def title(i: int) -> str:
        return f"{_VERBS[i // ROLES % len(_VERBS)]} {_NOUNS[i % len(_NOUNS)]} {i}"

    return [
        Capability(f"bench.account.c{i}", title(i), f"role{i % ROLES}", f"client{i % CLIENTS}", 100 + i)
        for i in range(size)
    ]


def users(size: int) -> list[User]:
    """One for every ten capabilities. The last twenty are in another tenant."""
    count = max(2 * ROLES, size // 10)
    return [
        User(f"user{i}", TENANT if i < count - ROLES else "globex", (f"role{i % ROLES}", f"role{(i + 7) % ROLES}"))
        for i in range(count)
    ]


def batches(size: int) -> list[list[Request]]:
    """Each batch has one caller, because that is what Cerbos takes in one call."""
    chance, catalogue, people = random.Random(size), capabilities(size), users(size)
    result = []
    for kind in MIX * 10:
        slot = chance.randrange(min(size, ROLES))
        candidates = people[-ROLES:] if kind == "tenant" else people[:-ROLES]
        user = chance.choice(candidates[(slot + (kind == "role")) % ROLES :: ROLES])
        client = f"client{(slot + (kind == 'client')) % CLIENTS}"
        batch = []
        for each in chance.choices(catalogue[slot::ROLES], k=BATCH):
            amount = each.limit + chance.randint(1, 3) if kind == "amount" else each.limit - chance.randrange(50)
            fields = ["amount", "owner"] if kind == "field" else FIELDS[: chance.randint(1, 2)]
            batch.append(Request(kind, user, client, each.code, amount, fields))
        result.append(batch)
    return result


def requests(size: int) -> list[Request]:
    flat = [request for batch in batches(size) for request in batch]
    random.Random(size).shuffle(flat)
    return flat


def verdicts(asked: list[Request]) -> list[bool]:
    return [request.kind == "allowed" for request in asked]


def listers(size: int) -> list[tuple[User, str]]:
    """Callers who ask for everything that they may use."""
    return [(user, f"client{i}") for i, user in enumerate(users(size)[:3])]


def permitted(size: int, user: User, client: str) -> list[str]:
    return sorted(each.code for each in capabilities(size) if each.client == client and each.role in user.roles)


def checked_seconds(
    what: str, work: Callable[[], Any], wanted: object, rounds: int, tidy: Callable[[Any], object] = list
) -> float:
    """The median time of `work`, after one untimed round. Every answer is tidied and checked, off the clock."""
    times = []
    for _ in range(rounds + 1):
        started = time.perf_counter()
        found = work()
        times.append(time.perf_counter() - started)
        expect(what, tidy(found), wanted)
    return statistics.median(times[1:])


def listing_seconds(size: int, list_for: Callable[[User, str], list[str]], rounds: int) -> float:
    callers = listers(size)
    wanted = [permitted(size, *caller) for caller in callers]

    def list_all() -> list[list[str]]:
        return [list_for(*caller) for caller in callers]

    return checked_seconds("lists", list_all, wanted, rounds, lambda lists: list(map(sorted, lists))) / len(callers)
