"""The tutorial's own commands and edits, as real processes in a real shell."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

from support import REPOSITORY, public_data
from support.databases import SqliteTestDatabase

PAGE = (REPOSITORY / "docs/tutorial.md").read_text(encoding="utf-8")
STEP = re.compile(
    r"```sh\n(?P<command>.*?)\n```|contents of `(?P<path>\S+)` with this:\s+```yaml\n(?P<text>.*?)```", re.S
)


def as_shell(step):
    """Where the reader would edit a file, wait for the server or answer `y`, the script does."""
    if step["path"]:
        return f"test -f {step['path']}; cat > {step['path']} <<'END'\n{step['text']}END"
    command = step["command"]
    if command.endswith("&"):
        return (
            f"mkfifo ready; {command[:-1]} > ready &\ntrap 'kill $! 2>/dev/null || true' EXIT\nexec 3< ready; read <&3"
        )
    return f"echo y | {command} || echo refused" if command.startswith("capgate call") else command


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def test_the_first_write_takes_under_ten_commands_and_edits():
    steps = list(STEP.finditer(PAGE.partition("## Look around")[0]))
    assert steps[-1]["command"].startswith("capgate call invoke")
    assert len(steps) < 10
    assert not any(re.search(r"&&|;|\n(capgate|export)", step["command"] or "") for step in steps)


def test_the_tutorial_gets_a_confirmed_write_on_chinook(tmp_path):
    database = SqliteTestDatabase(tmp_path / "chinook.db")
    database.run(public_data("chinook/sqlite.sql").read_text(encoding="utf-8-sig"))
    before = database.rows("SELECT * FROM Customer")
    port = free_port()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "CAPGATE_PORT": str(port),
        "CAPGATE_URL": f"http://127.0.0.1:{port}/mcp",
    }
    script = "\n".join(map(as_shell, STEP.finditer(PAGE)))
    shell = subprocess.run(["bash", "-ec", script], env=environment, capture_output=True, encoding="utf-8")
    assert shell.returncode == 0, shell.stderr

    [prompt] = re.findall(r"```text\n(.*?)\n```", PAGE, re.S)
    assert prompt in shell.stderr
    assert shell.stderr.count("Apply this change?") == shell.stdout.count("refused\n") == 1
    assert shell.stdout.count('"City": "Bergen"') == 2  # The write's result, and the read.
    assert '"errorCode": "INVALID_ARGUMENT"' in shell.stdout
    moved = [tuple("Bergen" if value == "Oslo" else value for value in row) for row in before]
    assert before != database.rows("SELECT * FROM Customer") == moved
