"""A real, empty database that a test fills and inspects from outside capgate."""

import sqlite3
from contextlib import closing


class SqliteTestDatabase:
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

    def value(self, query):
        [(value,)] = self.rows(query)
        return value
