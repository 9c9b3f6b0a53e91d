"""Following a snapshot as it changes. Whatever is wrong with a new one, the old one keeps serving.

This polls `stat`, which follows every symlink on the way and works on any filesystem. Change notifications are tied to
an inode, and so miss a swapped parent folder or a write on a network volume.
"""

import asyncio
import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from capgate.errors import CapgateError, SetupError
from capgate.runtime.catalog import open_catalog
from capgate.runtime.discovery import prepare_search
from capgate.runtime.logs import log_event
from capgate.runtime.service import Service
from capgate.snapshot.snapshot import Snapshot, load_snapshot
from capgate_server.identity.trust import trusted_issuers
from capgate_server.settings import Settings

POLL_SECONDS = 0.1
POLLS_BETWEEN_RETRIES = 10
TURN_SECONDS = 0.0003

Problem = Literal["invalid", "drift", "database unavailable"]


@dataclass(frozen=True)
class Source:
    """Where snapshots come from. Both functions block, so they run on a thread."""

    files: Callable[[], Iterable[Path]]
    load: Callable[[], Snapshot]


def snapshot_file(path: Path) -> Source:
    return Source(lambda: [path], partial(load_snapshot, path))


def _stamp(path: Path) -> object:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def _short_turns() -> Iterator[None]:
    """A call gives up Python's global lock dozens of times, and a busy thread would keep it for 5 ms on each."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(TURN_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(usual)


class Reloader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._read: dict[Path, object] = {}
        self._waiting: Snapshot | None = None
        self._unreadable = False
        self._complaint: tuple[object, ...] | None = None
        self.problem: Problem | None = None
        """Why the latest snapshot is not the one being served."""

    def load_first(self) -> Snapshot:
        """Raises if it is bad, as there is no old one to keep."""
        self._read = self._stamps()  # Before the load, so that a change during the start is not missed.
        return self._source.load()

    def _stamps(self) -> dict[Path, object]:
        return {path: _stamp(path) for path in self._source.files()}

    async def follow(self, service: Service, settings: Settings) -> None:
        """Runs until it is cancelled."""
        previous, polls = self._read, 0
        while True:
            await asyncio.sleep(POLL_SECONDS)
            stamps = await asyncio.to_thread(self._stamps)
            # Reading only what has stood still for a poll skips most half-written files, and cannot miss a second
            # write within one tick of the file's clock.
            try_again = self._unreadable and polls % POLLS_BETWEEN_RETRIES == 0
            if stamps == previous and (stamps != self._read or try_again):
                if stamps != self._read:
                    self._complaint = None
                self._read, polls = stamps, 0
                await self._read_source(settings)
            # A whole snapshot is offered again and again: it may be ahead of its table's migration.
            if self._waiting is not None and polls % POLLS_BETWEEN_RETRIES == 0:
                await self._offer(self._waiting, service, settings.ping_only)
            previous, polls = stamps, polls + 1

    async def _read_source(self, settings: Settings) -> None:
        self._waiting, self._unreadable = None, False
        try:
            with _short_turns():
                snapshot = await asyncio.to_thread(self._source.load)
            trusted_issuers(snapshot, settings.issuers)
            self._waiting = snapshot
        except Exception as error:  # No file may end the watch.
            self._unreadable = isinstance(error.__cause__, OSError)  # That can pass without the file changing.
            self._reject("invalid", error)

    async def _offer(self, snapshot: Snapshot, service: Service, identity_only: bool) -> None:
        is_new = snapshot.digest != service.catalog.snapshot.digest
        try:
            if is_new:
                await prepare_search(snapshot, replacing=service.catalog.snapshot)
                service.catalog = await open_catalog(snapshot, service.database, identity_only=identity_only)
        except Exception as error:
            self._reject("drift" if isinstance(error, SetupError) else "database unavailable", error)
            return
        if is_new or self.problem:
            log_event("snapshot_loaded", level=logging.INFO, snapshot=snapshot.digest)
        self._waiting = self.problem = None

    def _reject(self, problem: Problem, error: Exception) -> None:
        self.problem = problem
        reason = str(error) if isinstance(error, CapgateError) else type(error).__name__
        if self._complaint != (problem, reason):
            self._complaint = (problem, reason)
            log_event("snapshot_rejected", level=logging.ERROR, problem=problem, reason=reason)
