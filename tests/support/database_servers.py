"""Throw-away PostgreSQL and MariaDB servers on loopback, from Debian's `postgresql` and `mariadb-server`.

With TEST_MYSQLD set to the path of a `mysqld`, the MySQL tests run on that instead of MariaDB.
"""

import asyncio
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from itertools import count
from pathlib import Path

import asyncmy
import asyncpg
import pytest

PATIENCE_SECONDS = 90
ZONE = "America/Chicago"
"""Not UTC, so that a time which is shifted shows."""


def _program(name, package, *folders):
    found = shutil.which(name, path=os.pathsep.join([*map(str, folders), os.environ["PATH"]]))
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is missing: apt-get install {package}")
    return Path(found)


class _Server:
    """Its methods block, and talk to the server from a thread of their own, so an event loop may call them."""

    def __init__(self, certificate=None):
        self.certificate = certificate
        """The text of a certificate and its key, if the server is to offer TLS."""
        self._process = None
        self._numbers = count(1)

    def __enter__(self):
        self.find_programs()
        with socket.create_server(("127.0.0.1", 0)) as unused:
            self.port = unused.getsockname()[1]
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.folder = Path(tempfile.mkdtemp(prefix="capgate-test-"))
        self.pem = self.folder / "server.pem"
        self.pem.write_text(self.certificate or "")
        self.pem.chmod(0o600)
        # Neither server will run as root.
        user = self.system_user if os.geteuid() == 0 else None
        self._how = {"user": user, "cwd": self.folder, "env": os.environ | {"TZ": ZONE}, "stderr": subprocess.STDOUT}
        try:
            for path in (self.folder, self.pem) if user else ():
                shutil.chown(path, user)
            made = subprocess.run(self.initialisation(), stdout=subprocess.PIPE, text=True, **self._how)
            assert made.returncode == 0, made.stdout
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        self._loop.call_soon_threadsafe(self._loop.stop)
        shutil.rmtree(self.folder)

    def wait(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(PATIENCE_SECONDS)

    def start(self):
        if self._process is not None:
            return None
        log = self.folder / "log"
        with log.open("a") as output:
            self._process = subprocess.Popen(self.command(), stdout=output, **self._how)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return self.wait(self.run(None, "SELECT 1"))
            except (OSError, asyncpg.PostgresError, asyncmy.errors.MySQLError):
                assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)

    def stop(self):
        if self._process is not None:
            self._process.send_signal(self.stop_signal)
            self._process.wait(PATIENCE_SECONDS)
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def new_database(self):
        self.start()
        name = f"test{next(self._numbers)}"
        self.wait(self.run(None, f"CREATE DATABASE {name}"))
        return name

    async def run(self, database, script):
        await self._once(database, script, self.execute)

    async def rows(self, database, query):
        return await self._once(database, query, self.fetch)

    async def _once(self, database, sql, send):
        connection = await self.connect(database)
        try:
            return await send(connection, sql)
        finally:
            await self.disconnect(connection)


class PostgresqlServer(_Server):
    dialect = "postgresql"
    serial = "SERIAL PRIMARY KEY"
    superuser = system_user = "postgres"
    stop_signal = signal.SIGINT
    drop = "DROP DATABASE {} WITH (FORCE)"
    waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"

    def find_programs(self):
        versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
        self._bin = _program("initdb", "postgresql", *versions).parent

    def initialisation(self):
        # A linguistic collation, as most real databases have.
        locale = ["--encoding=UTF8", "--locale=C", "--locale-provider=icu", "--icu-locale=en-US"]
        return [self._bin / "initdb", "-D", "data", "-U", self.superuser, "--no-sync", *locale]

    def command(self):
        rules = self.folder / "pg_hba.conf"
        rules.write_text("host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
        rules.chmod(0o644)
        settings = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", f"hba_file={rules}"]
        settings += ["fsync=off", "full_page_writes=off", "autovacuum=off", "shared_buffers=32MB", f"timezone={ZONE}"]
        if self.certificate:
            settings += ["ssl=on", f"ssl_cert_file={self.pem}", f"ssl_key_file={self.pem}"]
        return [self._bin / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)]

    async def connect(self, database):
        place = {"host": "127.0.0.1", "port": self.port, "database": database or "postgres"}
        return await asyncpg.connect(**place, user=self.superuser, ssl=False)

    async def execute(self, connection, script):
        await connection.execute(script)

    async def fetch(self, connection, query):
        return [tuple(row) for row in await connection.fetch(query)]

    async def disconnect(self, connection):
        await connection.close()


class MysqlServer(_Server):
    dialect = "mysql"
    serial = "INTEGER AUTO_INCREMENT PRIMARY KEY"
    superuser, system_user = "root", "mysql"
    stop_signal = signal.SIGTERM
    drop = "DROP DATABASE {}"
    is_mariadb = "TEST_MYSQLD" not in os.environ
    waiting = (
        "SELECT variable_value + 0 FROM {}_schema.global_status WHERE variable_name = 'INNODB_ROW_LOCK_CURRENT_WAITS'"
    ).format("information" if is_mariadb else "performance")

    def find_programs(self):
        self._daemon = os.environ.get("TEST_MYSQLD") or _program("mariadbd", "mariadb-server", "/usr/sbin")

    def _storage(self):
        sizes = ["--innodb-buffer-pool-size=64M", "--innodb-log-file-size=16M"]
        speed = ["--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0", "--innodb-file-per-table=0"]
        own = ["--debug-no-sync"] if self.is_mariadb else ["--skip-log-bin", "--loose-mysqlx=0"]
        return ["--no-defaults", f"--datadir={self.folder}/data", *sizes, *speed, *own]

    def initialisation(self):
        if not self.is_mariadb:
            return [self._daemon, *self._storage(), "--initialize-insecure"]
        program = _program("mariadb-install-db", "mariadb-server")
        return [program, *self._storage(), "--skip-test-db", "--auth-root-authentication-method=normal"]

    def command(self):
        place = ["--bind-address=127.0.0.1", f"--port={self.port}", f"--socket={self.folder}/socket"]
        tls = [f"--ssl-cert={self.pem}", f"--ssl-key={self.pem}"] if self.certificate else []
        return [self._daemon, *self._storage(), *place, *tls, "--character-set-server=utf8mb4"]

    async def connect(self, database):
        mode = "SET sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT,NO_BACKSLASH_ESCAPES,STRICT_ALL_TABLES'"
        place = {"host": "127.0.0.1", "port": self.port, "database": database}
        return await asyncmy.connect(**place, user=self.superuser, autocommit=True, init_command=mode)

    async def execute(self, connection, script):
        async with connection.cursor() as cursor:
            await cursor.execute(script.strip())

    async def fetch(self, connection, query):
        async with connection.cursor() as cursor:
            await cursor.execute(query)
            return list(await cursor.fetchall())

    async def disconnect(self, connection):
        await connection.ensure_closed()
