"""The sample shop, and running commands on its database."""

import functools

import anyio.to_thread

import capgate
from support import REPOSITORY
from support.projects import cli


@functools.cache
def shop_snapshot():
    return capgate.compile_project(REPOSITORY)


def city(database, order=1001):
    return database.value(f"SELECT city FROM orders WHERE id = {order}")


def outcomes(database):
    return [outcome for (outcome,) in database.rows("SELECT outcome FROM capgate_audit ORDER BY id")]


async def command(*arguments, stdin=None):
    """Run a command beside a server that shares this event loop."""
    return await anyio.to_thread.run_sync(functools.partial(cli, *arguments, stdin=stdin))


async def switch(database, *arguments):
    result = await command(*arguments, "--database", database.url)
    assert result.exit_code == 0, result.output


def issue(database, user="alice", client="support-agent"):
    result = cli("token", "issue", "--database", database.url, "--client", client, "--user", user)
    assert result.exit_code == 0, result.output
    return result.stdout.strip()
