"""A small project as plain data, its tables, and random changes to it."""

from copy import deepcopy

TABLES = """
CREATE TABLE accounts (id INTEGER PRIMARY KEY, tenant TEXT, tier TEXT, other_tier TEXT);
CREATE TABLE tickets (id INTEGER PRIMARY KEY, tenant TEXT, org TEXT, account INTEGER, state TEXT, note TEXT,
                      cost NUMERIC(12,2));
CREATE TABLE credits (id INTEGER PRIMARY KEY, tenant TEXT, ticket INTEGER, amount INTEGER);
"""
# Every row fits every type that a mutation gives: one that did not would fail calls which access allows.
ROWS = """
DELETE FROM accounts; DELETE FROM tickets; DELETE FROM credits;
INSERT INTO accounts VALUES (1, 'a', 'basic', 'gold'), (2, 'a', 'gold', 'basic'), (3, 'b', 'basic', 'basic');
INSERT INTO tickets VALUES (1, 'a', 'n', 1, 'open', 'x', 5), (2, 'a', 'n', 2, 'open', 'v', 5),
  (3, 'a', 'n', 1, 'done', 'y', 50), (4, 'a', 's', 1, 'open', 'z', 5), (5, 'b', 'n', 3, 'open', 'w', 5);
INSERT INTO credits VALUES (1, 'a', 1, 1), (2, 'a', 1, 1);
"""

CALLER_TESTS = [
    "'lead' in caller.roles",
    "!('guest' in caller.roles)",
    "'audit' in caller.permissions",
    "!('audit' in caller.permissions)",
    "size(caller.roles) == 1",
    "caller.org != 's'",
    "!has(caller.attributes.account)",
    "caller.attributes.account == 1 || 'lead' in caller.roles",
    "caller.serviceUser == null",
    "capability.version != '1.0.0'",
    "caller.tenant == 'a' && 'staff' in caller.roles",
]
RECORD_TESTS = ["record.state == 'open'", "record.cost < 10", "record.account == caller.attributes.account"]


def _capability(name, **parts):
    action = "steps" in parts
    return {
        "kind": "Capability",
        "code": f"desk.{name}",
        "version": "1.0.0",
        "title": name,
        "description": name,
        "object": "desk/ticket",
        "behavior": "ACTION" if action else "READ_ONLY",
        "risk": "MEDIUM" if action else "LOW",
        "permission": "write" if action else "read",
        "requiredFields": [],
        "require": [],
        **parts,
    }


def _object(name, fields, **parts):
    fields = {"id": {"type": "integer"}, **fields}
    return {"kind": "Object", "name": f"desk/{name}", "table": f"{name}s", "key": ["id"], "fields": fields} | {
        "tenant": {"column": "tenant"},
        **parts,
    }


def _user(name, roles, orgs=("n",), tenant="a", **attributes):
    return {"kind": "User", "name": name, "tenant": tenant, "orgs": [*orgs], "roles": roles, "attributes": attributes}


def _grant(name, fields, **parts):
    return {
        "capability": f"desk.{name}",
        "version": "1.0.0",
        "strategy": "FOLLOW_MAJOR",
        "allowedFields": fields,
    } | parts


def starting_project():
    """Documents by a short name. A capability's earlier versions are under its name and their number."""
    ticket_fields = {
        "account": {"type": "integer"},
        "state": {"type": "string", "enum": ["open", "done"]},
        "note": {"type": "string", "maxLength": 3, "nullable": True},
        "cost": {"type": "decimal", "precision": 8, "scale": 1, "minimum": 1},
    }
    return {
        "account": _object("account", {"tier": {"type": "string"}}),
        "ticket": _object("ticket", ticket_fields, org={"column": "org"}),
        "credits": _object("credit", {"ticket": {"type": "integer"}, "amount": {"type": "integer", "maximum": 5}}),
        "find": _capability("find", allowedFields=["state", "note"], match={}, returns=["id", "state", "note"]),
        "edit": _capability(
            "edit",
            allowedFields=["state", "note", "cost"],
            require=[{"that": RECORD_TESTS[0]}],
            steps=[{"type": "UPDATE_FIELD", "copy": "all"}],
            returns=["id"],
        ),
        "credit": _capability(
            "credit",
            parameters={"amounts": {"type": "array", "items": {"type": "integer"}, "maxItems": 2}},
            allowedFields=["amounts"],
            requiredFields=["amounts"],
            let={"earlier": {"all": "desk/credit", "where": {"ticket": "record.id"}}},
            require=[{"that": "size(earlier) < 3"}],
            steps=[
                {
                    "type": "CREATE_RECORD",
                    "object": "desk/credit",
                    "forEach": "args.amounts",
                    "compute": {"ticket": "record.id", "amount": "item"},
                    "returns": ["id"],
                }
            ],
        ),
        "guardrails": {
            "kind": "Guardrails",
            "stepTypes": {"UPDATE_FIELD": {}, "CREATE_RECORD": {"maxRows": 2}},
            "callerAttributes": {"account": {"type": "integer"}},
        },
        "staff": {"kind": "Role", "name": "staff", "permissions": ["read", "write"]},
        "lead": {"kind": "Role", "name": "lead", "permissions": ["audit"]},
        "guest": {"kind": "Role", "name": "guest", "permissions": ["read"]},
        "u1": _user("u1", ["staff"], orgs=["n", "s"]),
        "u2": _user("u2", ["staff", "lead"]),
        "u3": _user("u3", ["staff", "guest"], account=1),
        "u4": _user("u4", ["staff"], tenant="b"),
        "agent": {
            "kind": "Client",
            "name": "agent",
            "tenants": ["a"],
            "serviceUser": "u2",
            "grants": [
                _grant("find", ["state", "note"], returns=["id", "note"]),
                _grant("edit", ["state", "note", "cost"]),
                _grant("credit", ["amounts"]),
            ],
        },
        "policy": {
            "kind": "Policy",
            "name": "policy",
            "capabilities": ["desk.edit"],
            "require": [{"that": CALLER_TESTS[3]}],
        },
        "own": {
            "kind": "RowPolicy",
            "name": "own",
            "objects": ["desk/ticket"],
            "when": "'guest' in caller.roles",
            "that": RECORD_TESTS[2],
        },
        "inherit": {
            "kind": "RowPolicy",
            "name": "inherit",
            "objects": ["desk/ticket"],
            "through": {"object": "desk/account", "match": {"account": "id"}},
        },
        "parent": {
            "kind": "RowPolicy",
            "name": "parent",
            "objects": ["desk/account"],
            "that": "record.tier == 'basic' || 'lead' in caller.roles",
        },
    }


def _toggle(items, rng, choices):
    item = rng.choice(choices)
    items.remove(item) if item in items else items.append(item)


def _vary(mapping, key, rng, choices):
    """Give the key another of the values, where None leaves it out."""
    value = rng.choice([each for each in choices if each != mapping.get(key)])
    mapping.pop(key) if value is None else mapping.update({key: value})


def _some_user(docs, rng):
    return docs[rng.choice(["u1", "u2", "u3", "u4"])]


def _some_grant(docs, rng):
    return rng.choice(docs["agent"]["grants"])


def _field(docs, name):
    return docs["ticket"]["fields"][name]


def _next_version(docs, rng, names=("find", "edit", "credit")):
    """Sometimes the old version keeps its manifest, so that a grant can fall back to it."""
    name = rng.choice(names)
    if rng.random() < 0.5:
        docs[f"{name} {docs[name]['version']}"] = deepcopy(docs[name])
    docs[name]["version"] = f"1.{int(docs[name]['version'].split('.')[1]) + 1}.0"
    return docs[name]


def _retire(docs, rng):
    if kept := [key for key in docs if " " in key]:
        earlier = rng.choice(kept)
        docs[earlier.split()[0]] = docs.pop(earlier)


def _drop_or_restore(docs, rng):
    name = rng.choice(["policy", "own", "inherit", "parent"])
    docs.pop(name) if name in docs else docs.update({name: starting_project()[name]})


def _present(docs, name):
    return docs.get(name, starting_project()[name])


def _some_rules(rng):
    tests = CALLER_TESTS + RECORD_TESTS
    return [{"that": rng.choice(tests)}, {"when": rng.choice(tests), "that": rng.choice(tests)}]


MUTATIONS = {
    "grant": lambda d, r: _toggle(d["agent"]["grants"], r, starting_project()["agent"]["grants"][1:]),
    "grant fields": lambda d, r: _toggle(_some_grant(d, r)["allowedFields"], r, ["state", "note"]),
    "grant returns": lambda d, r: _vary(d["agent"]["grants"][0], "returns", r, [None, ["id"], ["state"]]),
    "allowService": lambda d, r: _vary(d["agent"]["grants"][0], "allowService", r, [None, True]),
    "expiry": lambda d, r: _vary(_some_grant(d, r), "expires", r, [None, "2001-01-01T00:00:00Z"]),
    "strategy": lambda d, r: _vary(_some_grant(d, r), "strategy", r, ["PINNED", "FOLLOW_MAJOR"]),
    "tenants": lambda d, r: _toggle(d["agent"]["tenants"], r, ["b"]),
    "serviceUser": lambda d, r: _vary(d["agent"], "serviceUser", r, [None, "u2", "u3"]),
    "permissions": lambda d, r: _toggle(d[r.choice(["staff", "lead"])]["permissions"], r, ["write", "audit"]),
    "roles": lambda d, r: _toggle(_some_user(d, r)["roles"], r, ["staff", "lead", "guest"]),
    "a role that restricts": lambda d, r: _toggle(d["u3"]["roles"], r, ["guest"]),
    "a role whose permission restricts": lambda d, r: _toggle(d["u2"]["roles"], r, ["lead"]),
    "a permission that restricts": lambda d, r: _toggle(d["staff"]["permissions"], r, ["audit"]),
    "an attribute that picks rows": lambda d, r: _vary(d["u3"]["attributes"], "account", r, [1, 2]),
    "orgs": lambda d, r: _toggle(_some_user(d, r)["orgs"], r, ["n", "s"]),
    "tenant": lambda d, r: _vary(_some_user(d, r), "tenant", r, ["a", "b"]),
    "attributes": lambda d, r: _vary(d[r.choice(["u2", "u3"])]["attributes"], "account", r, [None, 1, 2]),
    "policy gone": _drop_or_restore,
    "policy rules": lambda d, r: _toggle(rules := _present(d, "policy")["require"], r, [*rules, *_some_rules(r)]),
    "policy pattern": lambda d, r: _vary(_present(d, "policy"), "capabilities", r, [["desk.*"], ["desk.find"]]),
    "row policy when": lambda d, r: _vary(_present(d, "own"), "when", r, [None, *CALLER_TESTS]),
    "row policy that": lambda d, r: _vary(_present(d, "own"), "that", r, RECORD_TESTS + CALLER_TESTS),
    "parent's policy": lambda d, r: _vary(_present(d, "parent"), "that", r, ["record.tier == 'gold'", *CALLER_TESTS]),
    "parent's column": lambda d, r: _vary(d["account"]["fields"]["tier"], "column", r, [None, "other_tier"]),
    "maxRows": lambda d, r: _vary(d["guardrails"]["stepTypes"]["CREATE_RECORD"], "maxRows", r, [1, 2]),
    "maxLookupRows": lambda d, r: _vary(d["guardrails"], "maxLookupRows", r, [None, 1]),
    "maxLength": lambda d, r: _vary(_field(d, "note"), "maxLength", r, [None, 3]),
    "minimum": lambda d, r: _vary(_field(d, "cost"), "minimum", r, [None, 1, 3]),
    "maximum": lambda d, r: _vary(d["credits"]["fields"]["amount"], "maximum", r, [None, 5]),
    "enum": lambda d, r: _vary(_field(d, "state"), "enum", r, [None, ["open", "done"], ["open", "done", "lost"]]),
    "nullable": lambda d, r: _vary(_field(d, "note"), "nullable", r, [None, True]),
    "scale": lambda d, r: _vary(_field(d, "cost"), "scale", r, [1, 2]),
    "requirements": lambda d, r: _toggle(
        rules := _next_version(d, r, ["edit"])["require"], r, [*rules, *_some_rules(r)]
    ),
    "permission needed": lambda d, r: _vary(_next_version(d, r), "permission", r, ["read", "write", "audit"]),
    "outputs": lambda d, r: _next_version(d, r, ["find", "edit"])["returns"].append(r.choice(["cost", "account"])),
    "new row's outputs": lambda d, r: _next_version(d, r, ["credit"])["steps"][0]["returns"].append("amount"),
    "match": lambda d, r: _vary(_next_version(d, r, ["find"])["match"], "note", r, [None, "contains"]),
    "parameter": lambda d, r: _vary(_next_version(d, r, ["credit"])["parameters"]["amounts"], "maxItems", r, [1, 2]),
    "look-up": lambda d, r: _vary(_next_version(d, r, ["credit"])["let"]["earlier"]["where"], "amount", r, [None, "7"]),
    "step": lambda d, r: _vary(_next_version(d, r, ["credit"])["steps"][0], "when", r, [None, "item < 5"]),
    "version only": _next_version,
    "retiring": _retire,
}
