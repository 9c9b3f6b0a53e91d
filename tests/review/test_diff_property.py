"""Whenever the real pipeline lets a caller do or see something new, `diff` reports a widening."""

import json
import os
import random
import sqlite3
from collections import Counter
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass

import pytest

import capgate
from capgate.compiler.lock import write_lock
from capgate.compiler.project import check_project
from capgate.review.diff.review import compare_sides
from capgate.review.diff.sides import Side, side_of
from support.actors import new_key
from support.mutations import MUTATIONS, ROWS, TABLES, starting_project

ROUNDS = 40 if os.environ.get("SOAK") == "1" else 2
CALLERS = [("u1", None), ("u1", "s"), ("u2", None), ("u3", None), ("u4", None), (None, None)]
READS = [{}, {"state": "lost"}, {"note": ""}]
WRITES = [
    *(("desk.edit", record, {"note": "ok"}) for record in range(1, 6)),
    *(("desk.edit", 1, arguments) for arguments in ({"note": "long"}, {"note": None}, {"state": "lost"})),
    *(("desk.edit", 1, {"cost": cost}) for cost in ("0", "2", "3.25")),
    *(("desk.credit", 1, {"amounts": amounts}) for amounts in ([1], [9], [1, 1])),
]


@dataclass
class State:
    docs: dict
    side: Side
    obtained: set


def published(project, docs):
    """None if the documents do not compile. The lock is made anew, so no version rule hides a change."""
    project.write("\n---\n".join("\n".join(f"{k}: {json.dumps(v)}" for k, v in doc.items()) for doc in docs.values()))
    write_lock(project.root, {})
    write_lock(project.root, check_project(project.root).definitions)
    checked = check_project(project.root)
    return None if checked.report.error_count else side_of(checked)


async def obtained(gateway, connection):
    """Every request that succeeds, and every field of every row that it returns."""
    found = set()
    for user, org in CALLERS:
        identity = capgate.Identity(client="agent", user=user, org=org)
        for number, request in enumerate([*READS, *WRITES]):
            try:
                if request in READS:
                    rows = (await gateway.read(identity, "desk.find", request))["items"]
                else:
                    code, record, arguments = request
                    result = await gateway.invoke(
                        identity, code, arguments, record_id=record, idempotency_key=new_key(), confirm=lambda _: True
                    )
                    connection.executescript(ROWS)
                    rows = [result, *({**row, "recordId": "new"} for row in result["created"])]
            except capgate.CallError as error:
                assert not error.code.retryable and error.code != "INTERNAL_ERROR", error.code
                continue
            found.add((user, org, number))
            found.update((user, org, number, row["recordId"], name) for row in rows for name in ("", *row["record"]))
    return found


@pytest.mark.anyio
async def test_whatever_newly_succeeds_was_reported_as_a_widening(project, sqlite):
    rng = random.Random(4)
    sqlite.run(TABLES + ROWS)
    await capgate.migrate(sqlite.url)
    flips, proved_harmless, pairs = Counter(), 0, 0
    side = published(project, starting_project())
    async with capgate.open_gateway(side.snapshot, sqlite.url) as gateway:
        with closing(sqlite3.connect(sqlite.path)) as connection:
            connection.execute("PRAGMA synchronous = OFF")
            start = current = State(starting_project(), side, await obtained(gateway, connection))
            for name in (name for _ in range(ROUNDS) for name in rng.sample(list(MUTATIONS), len(MUTATIONS))):
                docs = deepcopy(current.docs)
                MUTATIONS[name](docs, rng)
                if docs == current.docs or (side := published(project, docs)) is None:
                    continue
                await gateway.load(side.snapshot)
                mutated = State(docs, side, await obtained(gateway, connection))
                for old, new in ((current, mutated), (mutated, current)):
                    changes = compare_sides(old.side, new.side)
                    widens = any(change.effect == "widens" for change in changes)
                    gained = new.obtained - old.obtained
                    assert widens or not gained, (name, gained, changes, old.docs, new.docs)
                    flips.update([name] if gained else [])
                    proved_harmless += not widens
                    pairs += 1
                # Changes pile up, until so little is allowed that no further one would show.
                current = mutated if len(mutated.obtained) > len(start.obtained) / 2 else current
                current = start if rng.random() < 0.1 else current

    print(f"{pairs} comparisons, {flips.total()} with a flip from {len(flips)} kinds, {proved_harmless} harmless")
    assert flips.total() >= 15 * ROUNDS
    assert len(flips) >= 20, set(MUTATIONS) - set(flips)
    assert proved_harmless >= 15 * ROUNDS, "a diff that always reports a widening would be of no use"
