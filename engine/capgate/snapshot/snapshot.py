"""The snapshot and its file: one line of canonical JSON with a format number and a digest."""

import hashlib
import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import Any

from capgate.errors import CallError, ErrorCode, SetupError
from capgate.snapshot import codec
from capgate.snapshot.collector import collector_paused
from capgate.snapshot.consistency import catalogue_problems, issuer_problems, keeps_to_its_objects
from capgate.snapshot.guardrails import violations
from capgate.snapshot.model import Capability, Client, Guardrails, Issuer, ObjectModel, User
from capgate.snapshot.outlines import outline_of
from capgate.values.canonical import JsonObject, canonical_json
from capgate.values.fields import Stored

FORMAT = 1

_HEAD = b'{"content":'
_TAIL = re.compile(rb',"digest":"sha256:([0-9a-f]{64})","format":(\d{1,9})\}\s*\Z')
_REMEDY = "run `capgate compile` again"


@dataclass(frozen=True, kw_only=True)
class Content(Stored):
    guardrails: Guardrails
    objects: dict[str, ObjectModel]
    capabilities: dict[str, Any]
    """By `code@version`, each as `packed` leaves it. `Snapshot.capability` gives the whole of one."""
    clients: dict[str, Client]
    roles: dict[str, tuple[str, ...]]
    users: dict[str, User]
    issuers: dict[str, Issuer] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    """A compiled project. Make one with `compile_project` or `load_snapshot`."""

    digest: str
    content: Content
    memo: dict[Any, Any] = field(default_factory=dict)
    """What the engine has derived from `content`. It never holds the result of a request."""

    def __repr__(self) -> str:
        return f"<Snapshot {self.digest}>"

    def capability(self, code: str, version: str) -> Capability:
        """A capability that has passed the guardrails."""
        reference = f"{code}@{version}"
        capability: Capability | None = self.memo.get(reference)
        if capability is None:
            capability = self.memo[reference] = self._admit(self.content.capabilities[reference])
        return capability

    def _admit(self, packed: JsonObject) -> Capability:
        with suppress(ValueError, RecursionError):
            data = json.loads(packed["body"])
            if violation := isinstance(data, dict) and next(violations(data, self.content.guardrails), None):
                message = f"The capability breaks the guardrails: {violation.message}."
                raise CallError(ErrorCode.POLICY_MISMATCH, message, rule="guardrails")
            capability = codec.load(Capability, data)
            is_as_outlined = packed == outline_of(data) | {"body": packed["body"]}
            if is_as_outlined and keeps_to_its_objects(capability, self.content.objects):
                return capability
        message = "The capability's definition is not one that this server can run."
        raise CallError(ErrorCode.POLICY_MISMATCH, message, rule="guardrails")

    def written_objects(self) -> set[str]:
        return {step.get("object") for data in self.content.capabilities.values() for step in data.get("steps", ())}

    def to_bytes(self) -> bytes:
        tail = f',"digest":"{self.digest}","format":{FORMAT}}}\n'
        return _HEAD + _serialised(self.content) + tail.encode()

    def write(self, path: str | os.PathLike[str]) -> None:
        """Replace the file in one step, so that a server never reads half of it."""
        write_atomically(Path(path), self.to_bytes())


@collector_paused()
def _serialised(content: Content) -> bytes:
    plain = codec.dump(replace(content, capabilities={})) | {"capabilities": content.capabilities}
    return canonical_json(plain).encode()


def _digest(serialised: bytes | memoryview) -> str:
    return f"sha256:{hashlib.sha256(serialised).hexdigest()}"


def seal(content: Content) -> Snapshot:
    """Goes through the file's bytes, so that a compiled snapshot and a loaded one cannot behave differently."""
    serialised = _serialised(content)
    return _parsed(serialised.decode(), _digest(serialised))


def _parsed(text: str, digest: str) -> Snapshot:
    # The parser holds Python's global lock except in a hook, which so lets a server answer while a thread reloads.
    return Snapshot(digest, codec.load(Content, json.loads(text, object_hook=lambda parsed: parsed)))


def write_atomically(path: Path, data: bytes) -> None:
    staged = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with staged.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())  # Or a crash could leave the new name on an empty file.
            staged.replace(path)
        finally:
            staged.unlink(missing_ok=True)
    except OSError as error:
        raise SetupError(f"cannot write {path}: {error.strerror}") from None


def load_snapshot(path: str | os.PathLike[str]) -> Snapshot:
    """Read a snapshot file, and verify its format and digest."""
    try:
        snapshot = _parsed(*_verified_content(path))
    except (ValueError, RecursionError):
        raise SetupError(f"{path} does not hold what a snapshot holds; {_REMEDY}") from None
    content = snapshot.content
    problems = chain(
        catalogue_problems(content.objects, content.capabilities, content.clients.values()),
        issuer_problems(content.issuers, content.guardrails),
    )
    if problem := next(problems, None):
        raise SetupError(f"{path} cannot be served: {problem}; {_REMEDY}")
    return snapshot


def _verified_content(path: str | os.PathLike[str]) -> tuple[str, str]:
    """The text of the content, and its digest."""
    try:
        data = Path(path).read_bytes()
    except OSError as error:
        raise SetupError(f"cannot read the snapshot {path}: {error.strerror}; `capgate compile` writes it") from error
    tail = _TAIL.search(data, max(0, len(data) - 200))
    if not data.startswith(_HEAD) or tail is None:
        raise SetupError(f"{path} is not a whole snapshot: it is empty, cut short or edited; {_REMEDY}")
    if int(tail[2]) != FORMAT:
        raise SetupError(f"{path} has snapshot format {int(tail[2])}, and this capgate reads format {FORMAT}")
    serialised = memoryview(data)[len(_HEAD) : tail.start()]
    if (digest := _digest(serialised)) != f"sha256:{tail[1].decode()}":
        raise SetupError(f"{path} does not match its digest: it was changed after it was compiled; {_REMEDY}")
    return str(serialised, "utf-8"), digest
