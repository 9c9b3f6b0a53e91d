"""Projects and readers for the tests of `capgate test` and `capgate explain`."""

import json
from textwrap import dedent, indent

BANK = """
kind: Object
name: bank/account
table: accounts
key: [id]
tenant: {fixed: bank}
fields:
  id: {type: integer}
  owner: {type: string}
  balance: {type: decimal, scale: 2, minimum: 0}
  limit: {type: integer, column: most, nullable: true}
  pin: {type: string, sensitive: true}
---
kind: Object
name: bank/card
table: cards
key: [number]
tenant: {fixed: bank}
fields:
  number: {type: string}
  account_id: {type: integer}
---
kind: Capability
code: bank.account.withdraw
version: 1.0.0
title: Withdraw
description: Take money out.
object: bank/account
behavior: ACTION
risk: MEDIUM
permission: use
parameters:
  amount: {type: decimal, scale: 2}
  code: {type: string}
allowedFields: [amount, code]
requiredFields: [amount]
let:
  backwards: record.pin.reverse()
  twin: {one: bank/card, where: {number: record.pin}}
require:
  - name: pin
    when: has(args.code)
    that: "record.owner != '' && (args.code == backwards || size(record.pin) < 3 || twin == null)"
  - name: guarded
    when: record.pin.startsWith('9')
    that: args.amount < 1000
  - name: limit
    that: args.amount <= record.limit
steps:
  - type: UPDATE_FIELD
    add: {balance: -args.amount}
returns: [balance]
---
kind: Capability
code: bank.card.find
version: 1.0.0
title: Cards
description: List cards.
object: bank/card
behavior: READ_ONLY
risk: LOW
permission: use
returns: [account_id]
---
kind: RowPolicy
name: own-accounts
objects: [bank/account]
that: record.owner == caller.user
---
kind: RowPolicy
name: own-cards
objects: [bank/card]
through: {object: bank/account, match: {account_id: id}}
---
kind: Role
name: holder
permissions: [use]
---
kind: User
name: robot
tenant: bank
roles: [holder]
---
kind: Client
name: app
tenants: [bank]
serviceUser: robot
grants:
  - {capability: bank.account.withdraw, version: 1.0.0, allowedFields: [amount, code]}
  - {capability: bank.card.find, version: 1.0.0}
"""

BANK_SQL = """
CREATE TABLE accounts (id INTEGER PRIMARY KEY, owner TEXT, balance NUMERIC(10,2), most INTEGER, pin TEXT);
CREATE TABLE cards (number VARCHAR(20) PRIMARY KEY, account_id INTEGER);
INSERT INTO accounts VALUES (1, 'ann', 50, 100, '73914'), (2, 'bob', 50, 100, '11111'), (3, 'ann', 50, NULL, '22222'),
  (4, 'ann', 50, 100, '98765');
INSERT INTO cards VALUES ('73914', 1), ('B', 2);
"""


def run_cases(shop, cases, *options, head=""):
    """Run `cases` in place of the sample shop's own, as alice changing the address of its one order."""
    document = dedent("""
        kind: Test
        name: trial
        caller: {user: alice, client: support-agent}
        capability: shop.order.change_address
        rows:
          shop/order: [{id: 1, customer_id: 7, status: open, total: 30, city: Oslo}]
    """)
    shop.write(f"{document}{head}\ncases:\n{indent(dedent(cases).strip(), '  ')}", "policies/tests.yaml")
    return shop.run("test", *options)


def line_at(project, entry):
    """The manifest line that a JSON entry's `file` and `line` point at."""
    return (project.root / entry["file"]).read_text(encoding="utf-8").splitlines()[entry["line"] - 1].strip()


def as_json(result):
    return json.loads(result.stdout)
