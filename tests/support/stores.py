"""Tables that exist to test one thing about a database, and races that are forced instead of hoped for."""

import asyncio

import anyio

import capgate
from support.offices import action, create, model, reading, update
from support.orders import EDIT

ADD, SET, GET = "lab.thing.add", "lab.thing.set", "lab.thing.get"
ID = {"type": "integer", "readOnly": True}


def things(fields, *, table="things", filters=(), match=None, order=(), **keys):
    """An Object with a capability to add a row, one to change it and one to read it."""
    fields = {"id": ID} | fields
    key = keys.get("key", ["id"])
    inputs = [name for name, kind in fields.items() if isinstance(kind, str) or not kind.get("readOnly")]
    changeable = [name for name in inputs if name not in key]
    search = {"allowedFields": list(filters), "match": match or {}, "orderBy": list(order)}
    return [
        model("lab/thing", table, fields, **keys),
        action(ADD, "lab/thing", allowedFields=inputs, steps=[create(copy="all")], returns=list(fields)),
        action(SET, "lab/thing", allowedFields=changeable, steps=[update(copy="all")], returns=list(fields)),
        reading(GET, "lab/thing", returns=list(fields), **search),
    ]


async def outcome(call):
    try:
        return (await call)["status"]
    except capgate.CallError as error:
        return error.code


def patient_url(database):
    """A call that a test holds up must not time out on a slow machine."""
    return f"{database.url}?lock_timeout=60&statement_timeout=60"


async def racing_office(open_office, database, documents, tables):
    """An office of the shop whose next writes run side by side."""
    office = await open_office(database, documents, tables, url=patient_url(database))
    await office.invoke(EDIT, {"note": "The first write of a snapshot runs alone."}, 3)
    return office


async def until_waiting(database, count, *tasks):
    """Returns once that many transactions wait for a lock, or one of the tasks has ended instead."""
    with anyio.fail_after(30):
        while await anyio.to_thread.run_sync(database.lock_waits) < count and not any(task.done() for task in tasks):
            pass


async def race(database, *calls):
    """Each call gets as far as it can while no audit row can be finished, so none commits before the last has begun."""
    tasks = []
    database.run("CREATE TABLE turnstile (id INTEGER PRIMARY KEY); INSERT INTO turnstile VALUES (1)")
    if database.dialect == "postgresql":
        database.run("""
            CREATE FUNCTION queue() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM FROM turnstile FOR SHARE; RETURN NEW; END';
            CREATE TRIGGER queue BEFORE INSERT ON capgate_execution_log FOR EACH ROW EXECUTE FUNCTION queue()""")
    else:
        database.run("""
            CREATE TRIGGER queue BEFORE INSERT ON capgate_execution_log FOR EACH ROW
            BEGIN DECLARE one INTEGER; SELECT id INTO one FROM turnstile LOCK IN SHARE MODE; END""")
    with database.transaction("SELECT * FROM turnstile FOR UPDATE"):
        for call in calls:
            tasks.append(asyncio.ensure_future(call))
            await until_waiting(database, len(tasks), *tasks)
        ended_early = [task.done() for task in tasks]
    results = await asyncio.gather(*tasks)
    assert not any(ended_early), results
    return results
