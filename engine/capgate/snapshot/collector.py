"""Keeping the cycle collector from walking what stays alive, again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """What is built inside stays alive, so each collection would cost more than the last and free nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def collect_seldom() -> None:
    """For a command that owns its process and runs for long. What exists now is never collected."""
    gc.freeze()
    # Young collections stay short. A full one is rare, yet comes before the SDK's cycles add up to more than a few MB.
    gc.set_threshold(5_000, 4, 40)
