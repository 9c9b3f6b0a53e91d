"""Making a database fail: at one step of the `Database` protocol, or at one packet on its way to the server."""

import asyncio
import socket
import struct
from contextlib import asynccontextmanager
from functools import partial

from capgate.store.database import CommitLost, CommitUncertain, DatabaseError

COMMIT = "COMMIT"


class StepFaults:
    """Counts the statements and commits of a `Database`, and fails the chosen one."""

    def __init__(self, database, dialect):
        self._uncertain = CommitUncertain if dialect == "sqlite" else CommitLost
        database.read, database.glance = partial(self._read, database.read), partial(self._read, database.glance)
        database.write = partial(self._write, database.write)
        self.arm(None)

    def arm(self, step, *, takes_effect=False, stays_down=False, down_with=DatabaseError):
        self._down_with = down_with
        self._step, self._takes_effect, self._stays_down = step, takes_effect, stays_down
        self.steps = []
        """The SQL of each step so far. That of a commit is followed by its transaction's statements."""
        self.failed = None

    def _is_next(self, sql):
        self.steps.append(sql)
        if is_chosen := len(self.steps) - 1 == self._step:
            self.failed = sql
        return is_chosen

    def _connect(self):
        if self.failed and self._stays_down:
            raise self._down_with("the server cannot be reached")

    async def statement(self, run, *arguments):
        self._connect()
        statements = [statement for statement, _ in arguments[0]] if isinstance(arguments[0], list) else arguments[:1]
        if not self._is_next("; ".join(str(getattr(each, "clause", "LOCK")) for each in statements)):
            return await run(*arguments)
        if self._takes_effect:
            await run(*arguments)
        raise DatabaseError("the statement failed")

    async def _read(self, transaction, work):
        self._connect()
        return await transaction(lambda session: work(_FailingSession(session, self)))

    async def _write(self, transaction, work):
        self._connect()
        first, is_chosen = len(self.steps), False

        async def until_the_commit(session):
            nonlocal is_chosen
            result = await work(_FailingSession(session, self))
            is_chosen = self._is_next(" ".join([COMMIT, *self.steps[first:]]))
            if is_chosen and not self._takes_effect:
                raise self._uncertain("the commit failed")
            return result

        result = await transaction(until_the_commit)
        if is_chosen:
            raise self._uncertain("the commit's answer was lost")
        return result


class _FailingSession:
    def __init__(self, session, faults):
        self._session, self._faults = session, faults

    def __getattr__(self, name):
        member = getattr(self._session, name)
        is_statement = name in ("fetch", "fetch_each", "execute", "execute_all", "lock")
        return partial(self._faults.statement, member) if is_statement else member


def _reset(transport):
    transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    transport.abort()


class Proxy:
    """Stands before a test's database server, and cuts a connection at the first packet that is chosen."""

    def __init__(self, port):
        self.server_port = port
        self.relays = set()
        self.turns_away = False
        """Whether new connections are ended as soon as they are accepted."""
        self.disarm()

    def disarm(self):
        self._chooses = None

    def arm(self, chooses, *, delivered):
        """`chooses` sees what the connection has sent since its last commit, ending with the packet in question."""
        self._chooses, self.delivered, self.has_cut = chooses, delivered, False

    async def reset_connections(self):
        """As a crash does. Returns once a client in this event loop has been told."""
        for relay in list(self.relays):
            _reset(relay.client)
        for _ in range(10):
            await asyncio.sleep(0)

    def cuts(self, sent):
        if self._chooses is None or not self._chooses(sent):
            return False
        self._chooses, self.has_cut = None, True
        return True


class _Answers(asyncio.Protocol):
    def __init__(self, client):
        self._client = client

    def data_received(self, data):
        if not self._client.is_closing():
            self._client.write(data)

    def connection_lost(self, error):
        self._client.close()


class _Requests(asyncio.Protocol):
    def __init__(self, proxy):
        self._proxy, self.sent, self._server = proxy, [], None

    def connection_made(self, transport):
        self.client = transport
        self._proxy.relays.add(self)
        self._connecting = asyncio.create_task(self._connect())
        if self._proxy.turns_away:
            _reset(transport)

    async def _connect(self):
        answers, loop = partial(_Answers, self.client), asyncio.get_running_loop()
        try:
            self._server, _ = await loop.create_connection(answers, "127.0.0.1", self._proxy.server_port)
        except OSError:
            self.client.close()
        else:
            self._server.write(b"".join(self.sent))

    def data_received(self, data):
        self.sent.append(data)
        if self._server is None or self._server.is_closing():
            return
        is_cut = self._proxy.cuts(self.sent)
        if not is_cut or self._proxy.delivered:
            self._server.write(data)
        if is_cut:
            self.client.close()
        if b"COMMIT" in data.replace(b"COMMITTED", b"") or b"ROLLBACK" in data:
            self.sent = []

    def stall(self):
        self.client.pause_reading()
        self._server.pause_reading()

    def connection_lost(self, error):
        self._proxy.relays.discard(self)
        self._connecting.cancel()
        if self._server is not None:
            self._server.close()


def commit_of(marker):
    """Chooses the COMMIT of a transaction that has sent `marker`."""
    return lambda sent: b"COMMIT" in sent[-1].replace(b"COMMITTED", b"") and any(marker in each for each in sent)


@asynccontextmanager
async def proxied(database):
    """The proxy, whose `url` leads to the database through it."""
    proxy = Proxy(database.server.port)
    listener = await asyncio.get_running_loop().create_server(partial(_Requests, proxy), "127.0.0.1", 0)
    port = listener.sockets[0].getsockname()[1]
    proxy.url = database.url.replace(f":{database.server.port}/", f":{port}/") + "?sslmode=disable"
    try:
        yield proxy
    finally:
        listener.close()
        for relay in list(proxy.relays):
            relay.client.close()
