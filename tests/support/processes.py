"""The command as a process of its own."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from support.wire import PATIENCE_SECONDS

CAPGATE = (sys.executable, "-m", "capgate_cli")


@dataclass
class Running:
    process: subprocess.Popen
    log: Path

    def line_with(self, text):
        """Read standard output up to a line."""
        for line in self.process.stdout:
            if text in line:
                return line.strip()
        raise AssertionError(f"the process ended: {self.errors}")

    def url(self):
        return self.line_with("Serving ").removeprefix("Serving ")

    def wait(self):
        return self.process.wait(PATIENCE_SECONDS)

    @property
    def errors(self):
        return self.log.read_text(encoding="utf-8")

    def events(self, name):
        lines = [json.loads(line) for line in self.errors.splitlines() if line.startswith("{")]
        return [line for line in lines if line["event"] == name]


@contextmanager
def started(*arguments, program=CAPGATE):
    with (
        NamedTemporaryFile() as log,
        subprocess.Popen(
            [*program, *map(str, arguments)], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True
        ) as process,
    ):
        try:
            yield Running(process, Path(log.name))
        finally:
            process.kill()
