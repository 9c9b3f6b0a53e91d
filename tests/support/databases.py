"""A real, empty database that a test fills and inspects from outside capgate."""

import sqlite3
from contextlib import closing, contextmanager


class _TestDatabase:
    def value(self, query):
        [(value,)] = self.rows(query)
        return value


class SqliteTestDatabase(_TestDatabase):
    dialect = "sqlite"

    def __init__(self, path):
        self.path = path
        self.url = f"sqlite:///{path}"

    def run(self, script):
        """Several statements, separated by semicolons. `{serial}` stands for a generated integer primary key."""
        with closing(sqlite3.connect(self.path)) as connection:
            connection.executescript(script.replace("{serial}", "INTEGER PRIMARY KEY"))

    def rows(self, query):
        with closing(sqlite3.connect(self.path)) as connection:
            return connection.execute(query).fetchall()


class ServerTestDatabase(_TestDatabase):
    """The same on a server, which a test may `stop`, `start` and `restart`."""

    def __init__(self, server):
        self.server = server
        self.dialect = server.dialect
        self.name = server.new_database()
        self.url = self.url_for(server.superuser)

    def url_for(self, login):
        return f"{self.dialect}://{login}@127.0.0.1:{self.server.port}/{self.name}"

    def run(self, script):
        self.server.wait(self.server.run(self.name, script.replace("{serial}", self.server.serial)))

    def rows(self, query):
        return self.server.wait(self.server.rows(self.name, query))

    @contextmanager
    def transaction(self, script):
        """Another program's transaction, which runs `script` now, more on request, and commits at the end."""
        server = self.server
        connection = server.wait(server.connect(self.name))
        try:
            server.wait(server.execute(connection, f"BEGIN; {script}"))
            yield lambda more: server.wait(server.execute(connection, more))
            server.wait(server.execute(connection, "COMMIT"))
        finally:
            server.wait(server.disconnect(connection))

    def lock_waits(self):
        return self.value(self.server.waiting)

    def drop(self):
        self.server.start()
        self.server.wait(self.server.run(None, self.server.drop.format(self.name)))
