import os

import pytest
from hypothesis import settings

from support import REPOSITORY
from support.actors import Clock
from support.database_servers import MysqlServer, PostgresqlServer
from support.databases import ServerTestDatabase, SqliteTestDatabase
from support.projects import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _own_folder_and_environment(tmp_path, monkeypatch):
    """`capgate -C` changes the working directory, and `CAPGATE_*` and `OTEL_*` variables change what commands do."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(("CAPGATE_", "OTEL_"))]:
        monkeypatch.delenv(name)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def shop(project):
    """A copy of the sample shop."""
    return project.copy(REPOSITORY)


@pytest.fixture
def sqlite(tmp_path):
    return SqliteTestDatabase(tmp_path / "test.db")


@pytest.fixture
def shop_database(sqlite):
    sqlite.run((REPOSITORY / "examples/shop.sql").read_text(encoding="utf-8"))
    return sqlite


@pytest.fixture(scope="session")
def postgresql_server():
    with PostgresqlServer() as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with MysqlServer() as server:
        yield server


@pytest.fixture
def postgresql(postgresql_server):
    database = ServerTestDatabase(postgresql_server)
    yield database
    database.drop()


@pytest.fixture
def mysql(mysql_server):
    database = ServerTestDatabase(mysql_server)
    yield database
    database.drop()


@pytest.fixture(params=["postgresql", "mysql"])
def server_database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def database(request):
    """For tests that hold on every database, and so write portable SQL."""
    return request.getfixturevalue(request.param)
