"""An office whose every private value is a marker, and the search for them."""

import re
from urllib.parse import quote

from support import orders
from support.offices import action, compiled, create, model, policy, reading, rule, update
from support.orders import BY_COLUMN, EDIT, ID

VALUE, ROW, TOKEN, HEADER, KEY = (f"zqx{kind}zqx" for kind in ("value", "row", "token", "header", "idempotencykey"))
NUMBER = 918273645
PASSWORD = "zqxpass@zqxword#zqx/1"
UNRETURNED = "zqxphonezqx"
"""An argument that no result holds, so that no receipt may."""
NAME = "zqxnamezqx"
"""A made-up name of an argument, tool or method. An error may say it back to its sender."""
RECORD = "zqxrecordzqx"
"""A record ID, which belongs in the audit."""

_MARKERS = (VALUE, ROW, TOKEN, HEADER, KEY, UNRETURNED, NAME, RECORD, str(NUMBER), "zqxpass", "zqxword")
_MARKER = re.compile("|".join(f"{marker}|{marker.encode().hex()}" for marker in _MARKERS), re.IGNORECASE)

CONVERT, COPY, NOTE, TWICE, STRICT = (f"shop.order.{name}" for name in ("convert", "copy", "note", "twice", "strict"))
_TEXTS = {"parameters": {"texts": {"type": "array", "items": {"type": "string"}}}, "allowedFields": ["texts"]}
_DOCUMENTS = [
    *orders.SHOP,
    policy("no-gifts", EDIT, rule("!has(args.customer_id)")),
    action(
        CONVERT,
        "shop/order",
        allowedFields=["city"],
        requiredFields="all",
        require=[rule("int(args.city + record.city) > 0")],
        steps=[update(copy="all")],
    ),
    action(COPY, "shop/order", steps=[update(compute={"note": "record.city"})]),
    action(
        NOTE,
        "shop/order",
        **_TEXTS,
        requiredFields="all",
        steps=[create(object="shop/note", forEach="args.texts", compute={"body": "item", "item_id": "1"})],
    ),
    action(
        TWICE,
        "shop/order",
        **_TEXTS,
        requiredFields="all",
        steps=[update(forEach="args.texts", compute={"note": "item"})],
    ),
    model("shop/strict", "orders", {"id": ID, "city": "string", "note": "string"}, tenant=BY_COLUMN),
    reading(STRICT, "shop/strict", returns=["city", "note"]),
    {"kind": "Client", "name": "slow", "tenants": ["acme"], "callsPerMinute": 1, "grants": []},
]


def marked_office(root, database):
    """Fills the database, and returns the snapshot and a URL that has a password where the database takes one."""
    database.run(orders.TABLES)
    database.run(f"UPDATE orders SET city = '{ROW}', phone = '{ROW}' || id, customer_id = {NUMBER}")
    database.run("CREATE UNIQUE INDEX one_phone ON orders (phone)")
    snapshot = compiled(root, _DOCUMENTS)
    if database.dialect == "sqlite":
        return snapshot, database.url
    user = f"user_{database.name}"
    if database.dialect == "mysql":
        database.run(f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'; GRANT ALL ON {database.name}.* TO {user}")
    else:
        database.run(f"CREATE USER {user} SUPERUSER PASSWORD '{PASSWORD}'")
    return snapshot, database.url_for(f"{user}:{quote(PASSWORD, safe='')}")


def leaks(text, *, allowed=(), secrets=()):
    """Each marker or secret in the text, with what stands around it."""
    for marker in allowed:
        text = text.replace(marker, "")
    places = [match.start() for match in _MARKER.finditer(text)]
    places += [text.index(secret) for secret in secrets if secret in text]
    return [text[max(0, place - 120) : place + 60] for place in places]
