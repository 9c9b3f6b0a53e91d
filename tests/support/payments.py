"""Accounts and payments, served by real processes. No constraint in these tables would stop a doubled write."""

from contextlib import ExitStack

from support.offices import action, compiled, create, model, reading, update
from support.processes import started
from support.projects import cli

ACCOUNTS = 200
PAY, BALANCE = "bank.account.pay", "bank.account.get"
ID = {"type": "integer", "readOnly": True}
TABLES = f"""
CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL);
CREATE TABLE payments (id {{serial}}, account_id INTEGER NOT NULL, number INTEGER NOT NULL, amount INTEGER NOT NULL);
INSERT INTO accounts VALUES {", ".join(f"({account}, 0)" for account in range(ACCOUNTS))}
"""
BANK = [
    model("bank/account", "accounts", {"id": ID, "balance": "integer"}),
    model("bank/payment", "payments", {"id": ID, "account_id": "integer", "number": "integer", "amount": "integer"}),
    action(
        PAY,
        "bank/account",
        parameters={"number": {"type": "integer"}, "amount": {"type": "integer"}},
        allowedFields=["number", "amount"],
        requiredFields="all",
        steps=[
            create(object="bank/payment", copy=["number", "amount"], compute={"account_id": "record.id"}),
            update(add={"balance": "args.amount"}),
        ],
    ),
    reading(BALANCE, "bank/account", returns=["id", "balance"]),
]


def payment(number):
    """The input of an invoke. The same number always gives the same request and key."""
    return {
        "capabilityCode": PAY,
        "recordId": str(number % ACCOUNTS),
        "idempotencyKey": f"payment-{number:012}",
        "arguments": {"number": number, "amount": 1 + number % 97},
    }


def open_bank(database, folder):
    """Sets up the tables, and returns the arguments of a command that serves them."""
    database.run(TABLES)
    assert cli("migrate", "--database", database.url).exit_code == 0
    compiled(folder / "bank", BANK, client={"callsPerMinute": 1_000_000}).write(folder / "bank.json")
    return ["serve", "--snapshot", folder / "bank.json", "--port", 0, "--database"]


class Replica:
    """A `capgate serve` that can be killed and started again. It has no `port` while it is down."""

    def __init__(self, *arguments):
        self._arguments, self._stack, self.port = arguments, ExitStack(), None

    def start(self):
        self.running = self._stack.enter_context(started(*self._arguments))
        self.port = int(self.running.url().removesuffix("/mcp").rpartition(":")[2])

    def kill(self):
        for line in self.running.errors.splitlines() if self.port else ():
            if '"exception"' in line and "Database" not in line:
                print(line)  # For pytest to show if the test fails.
        self.port = None
        self._stack.close()

    @property
    def pid(self):
        return self.running.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
