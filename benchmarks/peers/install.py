"""Finding each peer, and installing it under build/ on first use."""

import shutil
import sys
from functools import cache
from pathlib import Path

from benchmarks.processes import BUILD, run
from benchmarks.report import Failed, Unavailable

HOME = BUILD / "peers"
_VENV = HOME / "venv"
_PACKAGES = {
    "cedar": ["cedarpy~=4.12.0"],
    "casbin": ["pycasbin~=2.8.0"],
    "cerbos": ["cerbos~=0.16.0"],
    "fastmcp": ["fastmcp~=4.2.0", "asyncpg", "httptools", "uvloop"],
    "toolbox": ["toolbox-server~=1.15.0"],
}


def _install(installer: str | Path, *arguments: object) -> None:
    if shutil.which(installer) is None:
        raise Unavailable(f"it is not on PATH, and neither is {installer}, which would install it")
    try:
        run(installer, *arguments, timeout=900)
    except Failed as error:
        raise Unavailable(f"it could not be installed: {error}") from None


@cache
def python_with(peer: str) -> Path:
    """The peers' own interpreter."""
    if not (_VENV / "bin/pip").exists():
        _install(sys.executable, "-m", "venv", _VENV)
    wanted, installed = " ".join(_PACKAGES[peer]), _VENV / f"{peer}.installed"
    if not installed.exists() or installed.read_text() != wanted:
        _install(_VENV / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *_PACKAGES[peer])
        installed.write_text(wanted)
    return _VENV / "bin/python"


def package_version(peer: str) -> str:
    package = _PACKAGES[peer][0].partition("~=")[0]
    return run(python_with(peer), "-c", f"import importlib.metadata as m; print(m.version({package!r}))").strip()


def _program(name: str, private: Path, installer: str, *arguments: object) -> Path:
    if found := shutil.which(name):
        return Path(found)
    if not private.exists():
        _install(installer, *arguments)
    return private


def opa() -> Path:
    prefix = HOME / "opa"
    return _program(
        "opa", prefix / "bin/opa", "micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", "opa=1.17"
    )


def cerbos() -> Path:
    prefix, package = HOME / "cerbos", "@cerbos/cerbos-linux-x64"
    private = prefix / "node_modules" / package / "cerbos-linux-x64"
    options = ["--prefix", prefix, "--no-audit", "--no-fund", "--no-update-notifier"]
    return _program("cerbos", private, "npm", "install", *options, f"{package}@0.55")


def toolbox() -> Path:
    """The Go program itself, since the CPU time of its Python launcher would say nothing."""
    locate = "from toolbox_server.main import get_binary_path; print(get_binary_path())"
    program = Path(run(python_with("toolbox"), "-c", locate).strip())
    program.chmod(0o755)
    return program
