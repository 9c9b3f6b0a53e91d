"""The sizes of a run, and what its parts share. Each costly thing is built once."""

import json
import shutil
import tempfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from benchmarks import projects
from benchmarks.databases import Database, Sqlite, fill_shop
from benchmarks.peers import install, opa
from benchmarks.processes import CAPGATE, HOST, REPOSITORY, Server, free_port, run, serving, timed
from benchmarks.report import Report
from benchmarks.workload import Timing

SNAPSHOT = "build/snapshot.json"


@dataclass(frozen=True)
class Scale:
    capabilities: tuple[int, ...]
    rows: tuple[int, int]
    seconds: float
    """The length of one round of load."""
    rounds: int


FULL = Scale(capabilities=(10, 1_000, 10_000), rows=(1_000, 1_000_000), seconds=1.5, rounds=3)
QUICK = Scale(capabilities=(10, 1_000), rows=(1_000, 20_000), seconds=0.5, rounds=1)


@dataclass(frozen=True, eq=False)
class Bench:
    scale: Scale
    scratch: Path
    report: Report

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def copy(self, project: Path) -> Path:
        return shutil.copytree(project, self.folder() / "project")


@dataclass(frozen=True)
class Project:
    root: Path
    publish_seconds: float
    compile_seconds: float

    @property
    def snapshot(self) -> Path:
        return self.root / SNAPSHOT


def build(root: Path) -> Project:
    return Project(root, timed(CAPGATE, "publish", cwd=root)[0], timed(CAPGATE, "compile", cwd=root)[0])


@cache
def catalogue(bench: Bench, size: int) -> Project:
    """Just what the policy engines are given."""
    root = bench.folder()
    projects.write_catalogue(root, size)
    return build(root)


@cache
def shop(bench: Bench, size: int) -> Project:
    root = bench.folder()
    projects.write_catalogue(root, size)
    projects.add_shop(root, size)
    return build(root)


def new_sqlite(bench: Bench, orders: int) -> Sqlite:
    database = Sqlite(bench.folder() / "shop.db")
    fill_shop(database, orders)
    return database


@cache
def shop_database(bench: Bench, orders: int) -> Sqlite:
    database = new_sqlite(bench, orders)
    migrate(database)
    return database


def migrate(database: Database) -> None:
    run(CAPGATE, "migrate", "--database", database.url)


def issue_token(bench: Bench, database: Database, user: str = "clerk", client: str = "agent") -> str:
    options = ["--database", database.url, "--client", client, "--user", user]
    return run(CAPGATE, "token", "issue", *options, cwd=bench.scratch).strip()


def serve(snapshot: Path, database: Database, *more: str) -> AbstractContextManager[Server]:
    port = free_port()
    options = ["--database", database.url, "--snapshot", snapshot, "--host", HOST, "--port", port]
    return serving(port, CAPGATE, "serve", *options, *more)


@cache
def engine_timing(bench: Bench, engine: str, size: int) -> Timing:
    versions = bench.report.setting
    if engine == "OPA":
        versions[engine] = run(install.opa(), "version").split()[1]
        return opa.measure(size, bench.folder())
    name = engine.lower()
    versions[engine] = (
        run(install.cerbos(), "--version").split()[0] if name == "cerbos" else install.package_version(name)
    )
    command = [install.python_with(name), "-m", "benchmarks.peers.engines", name, size, bench.folder()]
    return Timing(**json.loads(run(*command, cwd=REPOSITORY, timeout=900)))
