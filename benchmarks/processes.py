"""Running commands and loopback servers, and reading their cost from /proc."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.report import Failed

REPOSITORY = Path(__file__).parents[1]
BUILD = REPOSITORY / "build"
CAPGATE = Path(sys.executable).with_name("capgate")
HOST = "127.0.0.1"
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("CAPGATE_", "OTEL_"))} | {
    "CERBOS_NO_TELEMETRY": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "no_proxy": ",".join(filter(None, [HOST, os.environ.get("no_proxy")])),
}


def _last_lines(text: str) -> str:
    return " | ".join(text.strip().splitlines()[-3:])[-400:]


def run(*command: object, timeout: float = 300, **options: Any) -> str:
    """The standard output of a command that must succeed."""
    words = list(map(str, command))
    try:
        done = subprocess.run(words, capture_output=True, text=True, env=ENVIRONMENT, timeout=timeout, **options)
    except subprocess.TimeoutExpired:
        raise Failed(f"{Path(words[0]).name} took more than {timeout:g} s") from None
    if done.returncode:
        raise Failed(f"{Path(words[0]).name} exited with {done.returncode}: {_last_lines(done.stderr or done.stdout)}")
    return str(done.stdout)


def timed(*command: object, **options: Any) -> tuple[float, str]:
    started = time.perf_counter()
    output = run(*command, **options)
    return time.perf_counter() - started, output


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@dataclass(frozen=True)
class Server:
    pid: int
    port: int
    started: float

    def cpu_seconds(self) -> float:
        """User and system time of all its threads."""
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_megabytes(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def serving(port: int, *command: object, stop_signal: int = 15, **options: Any) -> Iterator[Server]:
    """Start a server, and yield once it listens on `port`."""
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=ENVIRONMENT, **options)
        try:
            while not _listens(port):
                if process.poll() is not None or time.perf_counter() - started > 300:
                    log.seek(0)
                    raise Failed(f"{Path(str(command[0])).name} did not start: {_last_lines(log.read())}")
                time.sleep(0.005)
            yield Server(process.pid, port, started)
        finally:
            process.send_signal(stop_signal)
            try:
                process.wait(10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
