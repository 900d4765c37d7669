"""Small disks of a test's own, which it can fill or cut the power of. They need root."""

import contextlib
import errno
import fcntl
import os
import struct
import subprocess

import pytest
from harness import wait_until

EXT4_IOC_SHUTDOWN = 0x8004587D
EXT4_GOING_FLAGS_NOLOGFLUSH = 2


class Disk:
    """Its kind is ext4, on a loop device, or tmpfs."""

    def __init__(self, scratch, kind, megabytes):
        self.path = scratch / "disk"
        self.path.mkdir()
        self._image = scratch / "disk.img"
        self._source = ["-t", "tmpfs", "-o", f"size={megabytes}M", "tmpfs"]
        if kind == "ext4":
            self._source = ["-o", "loop", self._image]
            with open(self._image, "wb") as image:
                image.truncate(megabytes << 20)
            subprocess.run(["/sbin/mkfs.ext4", "-q", "-b4096", "-m0", self._image], check=True)

    def attach(self):
        return subprocess.run(["mount", *self._source, self.path], capture_output=True, text=True)

    def remove(self):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self._image.unlink(missing_ok=True)

    def free_bytes(self):
        space = os.statvfs(self.path)
        return space.f_bavail * space.f_frsize

    def fill(self):
        """Takes every free block, for a file of someone else's."""
        with open(self.path / "filler", "ab", buffering=0) as filler:
            for size in 1 << 20, 4096, 4096:
                with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
                    while True:
                        filler.write(bytes(size))
                os.fsync(filler.fileno())  # which gives back what ext4 had set aside

    def make_room(self):
        (self.path / "filler").unlink()

    def cut_power(self):
        """Drops all that has not reached the device, the journal included."""
        folder = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            assert os.fstat(folder).st_dev != self._image.stat().st_dev, "this is not our disk"
            fcntl.ioctl(folder, EXT4_IOC_SHUTDOWN, struct.pack("I", EXT4_GOING_FLAGS_NOLOGFLUSH))
        finally:
            os.close(folder)

    def restore_power(self):
        def is_detached():
            return subprocess.run(["umount", self.path], capture_output=True).returncode == 0

        wait_until(is_detached, "the disk to be let go")
        self.attach().check_returncode()


@contextlib.contextmanager
def store_on_disk(mount, kind, megabytes):
    """Puts the store of a Mount that has not been started on a new Disk."""
    if os.geteuid() != 0:
        pytest.skip(f"only root can mount a small {kind} disk")
    disk = Disk(mount.scratch, kind, megabytes)
    if (attempt := disk.attach()).returncode != 0:
        pytest.skip(f"cannot mount a small {kind} disk: {attempt.stderr.strip()}")
    mount.store = disk.path / "store"
    mount.environment["STORE"] = str(mount.store)
    try:
        yield disk
        if mount.pid is not None:
            mount.stop()
    finally:
        disk.remove()
