import os

import pytest
from hypothesis import settings

from support import REPOSITORY
from support.actors import Clock
from support.databases import SqliteTestDatabase
from support.projects import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _own_folder_and_environment(tmp_path, monkeypatch):
    """`capgate -C` changes the working directory, and `CAPGATE_*` variables change what commands do."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("CAPGATE_")]:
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


@pytest.fixture
def database(sqlite):
    """For tests that hold on every database, and so write portable SQL."""
    return sqlite
