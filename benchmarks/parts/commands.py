"""Every command as a whole process, on small and large inputs. `compile` and `serve` have parts of their own."""

from pathlib import Path

from benchmarks import processes, projects
from benchmarks.bench import Bench, catalogue, issue_token, migrate, new_sqlite, serve, shop, shop_database
from benchmarks.databases import Sqlite, count, numbers
from benchmarks.processes import CAPGATE, HOST, timed
from benchmarks.report import Failed, expect
from benchmarks.workload import TENANT

PATIENCE_SECONDS = 90
_GIT = ["git", "-c", "user.name=benchmark", "-c", "user.email=", "-c", "commit.gpgsign=false"]


def _time(
    bench: Bench, folder: Path, words: str, *hidden: object, on: str = "", shows: str = "", lines: int = 0
) -> None:
    """The output must hold `shows`, and have just so many `lines`. `hidden` arguments stay out of the report."""
    work = f"{words}, {on}" if on else words
    with bench.report.attempt(work):
        seconds, output = timed(CAPGATE, *words.split(), *hidden, cwd=folder, timeout=PATIENCE_SECONDS)
        if shows not in output:
            raise Failed(f"its output lacks {shows!r}: {output[:200]!r}")
        if lines:
            expect("lines of output", output.count("\n"), lines)
        bench.report.figure(work, "capgate", seconds, "s")


def _on_a_project(bench: Bench, size: int) -> None:
    project, on = catalogue(bench, size), f"{size:,} capabilities"
    bench.report.figure(f"publish, {on}", "capgate", project.publish_seconds, "s")
    root, database = bench.copy(project.root), shop_database(bench, bench.scale.rows[0])
    code, caller = "bench.account.c0", ["--user", "user0", "--client", "client0"]
    _time(bench, root, "token issue", "--database", database.url, *caller, on=on, lines=1)
    _time(bench, root, "lint", on=on)
    _time(bench, root, "explain", code, *caller, on=on, shows=code)
    _time(bench, root, "access", on=on, shows=code)
    _time(bench, root, "access --user user0", on=on, shows=code)

    for arguments in (["init"], ["add", "manifests", "policies", "capgate.lock"], ["commit", "-m", "Start"]):
        processes.run(*_GIT, *arguments, cwd=root)
    roles = root / "manifests/roles.yaml"
    original = roles.read_text()
    roles.write_text(original.replace("[use.role0]", "[use.role0, use.role1]"))
    _time(bench, root, "diff --against HEAD", on=on, shows="bench.account.c1")
    roles.write_text(original)

    projects.add_tests(root, size)
    _time(bench, root, "test", on=on, shows="passed")


def _audited_database(bench: Bench, rows: int) -> Sqlite:
    """A write a second, by a thousand users in turn, each on a record of its own. One in a hundred is refused."""
    migrate(database := new_sqlite(bench, bench.scale.rows[0]))
    database.run(f"""
        {numbers(rows)}
        INSERT INTO capgate_audit (at, request_id, operation, user_name, actor_type, client, tenant, capability,
          capability_version, snapshot, object, record_id, outcome, idempotent_hit)
        SELECT strftime('%Y-%m-%dT%H:%M:%S.000000Z', '2020-01-01', (i - {rows}) || ' seconds'),
          printf('%08x-0000-4000-8000-000000000000', i), 'invoke', 'user' || (i % 1000), 'USER', 'agent', '{TENANT}',
          'shop.order.set_note', '1.0.0', 'sha256:' || hex(zeroblob(32)), 'shop/order', i,
          iif(i % 100, 'SUCCESS', 'FORBIDDEN'), 0 FROM n;
        INSERT INTO capgate_execution_log (request_id, operation, object, record_id, fields)
        SELECT request_id, 'UPDATE', object, record_id, '["note"]' FROM capgate_audit WHERE outcome = 'SUCCESS'
    """)
    return database


def _on_an_audit(bench: Bench, rows: int) -> None:
    database, on = _audited_database(bench, rows), f"{rows:,} rows"
    for filters, found in {
        "": rows,
        " --last 20": 20,
        " --user user7": rows // 1000,
        " --outcome FORBIDDEN": rows // 100,
        " --object shop/order --record 7": 1,
        " --since 2019-12-31T23:59:00Z": 61,
    }.items():
        options = ["--database", database.url, "--format", "csv"]
        _time(bench, bench.scratch, f"audit{filters}", *options, on=on, lines=found + 1)
    _time(bench, bench.scratch, "prune", "--database", database.url, "--before", "2020-01-02", on=on)
    if f"prune, {on}" not in bench.report.failed:
        expect("audit rows after prune", count(database, "capgate_audit"), 0)


def _of_one_size(bench: Bench) -> None:
    database, folder = new_sqlite(bench, bench.scale.rows[0]), bench.folder()
    in_database = ["--database", database.url]
    _time(bench, folder, "--help", shows="publish")
    _time(bench, folder, "schema", shows="Capability")
    _time(bench, folder, "demo --yes", shows="SUCCESS")
    _time(bench, bench.folder(), "init", *in_database)
    _time(bench, folder, "migrate", *in_database)
    token = issue_token(bench, database)
    _time(bench, folder, "token list", *in_database, shows="clerk")
    _time(bench, folder, "revoke user clerk", *in_database)
    _time(bench, folder, "restore user clerk", *in_database)
    with serve(shop(bench, bench.scale.capabilities[0]).snapshot, database) as server:
        _time(
            bench,
            folder,
            "call ping",
            "--url",
            f"http://{HOST}:{server.port}/mcp",
            "--token",
            token,
            shows="serverTime",
        )


def run(bench: Bench) -> None:
    with bench.report.attempt("Commands of one size"):
        _of_one_size(bench)
    for size in (bench.scale.capabilities[0], bench.scale.capabilities[-1]):
        with bench.report.attempt(f"Commands on {size:,} capabilities"):
            _on_a_project(bench, size)
    for rows in bench.scale.rows:
        with bench.report.attempt(f"Commands on {rows:,} audit rows"):
            _on_an_audit(bench, rows)
