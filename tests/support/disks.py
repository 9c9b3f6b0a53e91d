"""A folder whose disk can be made full."""

import errno
import os
import resource
import shutil
import subprocess
from contextlib import contextmanager

_ROOM = 1 << 30


def _mount(path, options):
    if not shutil.which("mount"):
        return False
    return subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", path], capture_output=True).returncode == 0


class SmallDisk:
    """A tmpfs. It is full for every program."""

    method = "tmpfs"

    def __init__(self, path):
        self.path = path

    @contextmanager
    def full(self, writers):
        space, filler = os.statvfs(self.path), self.path / "filler"
        used = (space.f_blocks - space.f_bfree) * space.f_frsize
        assert _mount(self.path, f"remount,size={used + (64 << 20)}")
        try:
            with filler.open("wb", buffering=0) as file:
                try:
                    while True:
                        file.write(bytes(1 << 20))
                except OSError as error:
                    assert error.errno == errno.ENOSPC
            yield
        finally:
            assert _mount(self.path, f"remount,size={_ROOM}")
            filler.unlink()


class LimitedFiles:
    """Where mounting is not permitted: the processes `writers` may not write past the start of any file."""

    method = "RLIMIT_FSIZE"

    def __init__(self, path):
        self.path = path

    @contextmanager
    def full(self, writers):
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        for pid in writers:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, limits[1]))
        try:
            yield
        finally:
            for pid in writers:
                resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)


@contextmanager
def fillable_disk(path):
    if not _mount(path, f"size={_ROOM}"):
        yield LimitedFiles(path)
        return
    try:
        yield SmallDisk(path)
    finally:
        subprocess.run(["umount", "--lazy", path], check=True)
