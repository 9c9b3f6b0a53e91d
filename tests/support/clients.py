"""Running the MCP clients that `tests/clients/install` puts in build/clients."""

import os
import shutil
from pathlib import Path

import anyio
import pytest

from support import REPOSITORY
from support.wire import PATIENCE_SECONDS

SCRIPTS = REPOSITORY / "tests/clients"
_PATH = os.pathsep.join([str(REPOSITORY / "build/node/bin"), os.environ["PATH"]])


def _missing(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is missing: run tests/clients/install")


def installed(name):
    path = REPOSITORY / "build/clients" / name
    return path if path.exists() else _missing(f"build/clients/{name}")


def node():
    return shutil.which("node", path=_PATH) or _missing("node")


async def run(*command):
    """In a bare environment, with the test's folder as its home: no proxy, keyring, browser, telemetry or update."""
    environment = {
        "PATH": _PATH,
        "HOME": os.fspath(Path.cwd()),
        "NO_COLOR": "1",
        "DO_NOT_TRACK": "1",
        "NO_UPDATE_NOTIFIER": "1",
        "OTEL_SDK_DISABLED": "true",
        "MCP_AUTO_OPEN_ENABLED": "false",
        "MCP_INSPECTOR_SECRET_STORE": "memory",
    }
    with anyio.fail_after(PATIENCE_SECONDS):
        return await anyio.run_process(command, env=environment, check=False)
