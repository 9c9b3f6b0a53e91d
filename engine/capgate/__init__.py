"""capgate: let AI agents change business data, with each write authorised, confirmed, applied once and audited.

The names here are the whole Python API. Each is imported on first use, so that a server never loads the compiler and
an authoring tool never loads a database driver.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from capgate.compiler.diagnostics import CompileError as CompileError
    from capgate.compiler.diagnostics import Diagnostic as Diagnostic
    from capgate.compiler.project import compile_project as compile_project
    from capgate.errors import CallError as CallError
    from capgate.errors import CapgateError as CapgateError
    from capgate.errors import ErrorCode as ErrorCode
    from capgate.errors import SetupError as SetupError
    from capgate.policy.decide import decide as decide
    from capgate.policy.decision import Decision as Decision
    from capgate.policy.identity import Caller as Caller
    from capgate.policy.identity import Identity as Identity
    from capgate.policy.identity import resolve_caller as resolve_caller
    from capgate.policy.listing import permitted as permitted
    from capgate.runtime.gateway import Gateway as Gateway
    from capgate.runtime.gateway import open_gateway as open_gateway
    from capgate.runtime.invoke import Prompt as Prompt
    from capgate.snapshot.model import User as User
    from capgate.snapshot.snapshot import Snapshot as Snapshot
    from capgate.snapshot.snapshot import load_snapshot as load_snapshot
    from capgate.store.migrations import migrate as migrate

_MODULES = {
    "compiler.diagnostics": ("CompileError", "Diagnostic"),
    "compiler.project": ("compile_project",),
    "errors": ("CallError", "CapgateError", "ErrorCode", "SetupError"),
    "policy.decide": ("decide",),
    "policy.listing": ("permitted",),
    "policy.decision": ("Decision",),
    "policy.identity": ("Caller", "Identity", "resolve_caller"),
    "runtime.gateway": ("Gateway", "open_gateway"),
    "runtime.invoke": ("Prompt",),
    "snapshot.model": ("User",),
    "snapshot.snapshot": ("Snapshot", "load_snapshot"),
    "store.migrations": ("migrate",),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __dir__() -> list[str]:
    return __all__


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'capgate' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"capgate.{_HOMES[name]}"), name)
        return value
