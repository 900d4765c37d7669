"""The daemon's log, as -f writes it to stderr."""

import contextlib
import errno
import os
import signal

from disks import store_on_disk
from harness import append, refused, status, wait_until
from injection import injecting


@contextlib.contextmanager
def logging(mount, options="defaults"):
    """Serves in the foreground. Gives a function that returns the lines which hold some words."""

    def lines(words=""):
        return [line for line in path.read_bytes().decode().split("\n")[:-1] if words in line]

    path = mount.scratch / "stderr"
    with open(path, "wb") as file:
        words = "bucketfs", "mount", mount.store, mount.path, "-f", "-o", options
        daemon = mount.spawn(*words, stderr=file)
    wait_until(lambda: lines("serving"), "the mount")
    mount.pid = daemon.pid
    try:
        yield lines
    finally:
        mount.pid = None
        daemon.send_signal(signal.SIGTERM)
        daemon.wait(60)


def test_a_quiet_life_is_two_lines_whatever_users_get_wrong(unmounted):
    unmounted.store = unmounted.scratch / "a\nb\x1b[2J"
    with logging(unmounted) as lines:
        unmounted.sql("CREATE TABLE t (n INT); INSERT INTO t VALUES (1); CALL sys.flush('t')")
        with refused(errno.EINVAL):
            append(unmounted / "t/_append", "private\n")
    store = f"{unmounted.scratch}/a\\nb\\x1b[2J"
    assert lines() == [
        f"bucketfs: serving {store} at {unmounted.path}",
        f"bucketfs: stopped serving {store}; every row is durable",
    ]


def test_recovery_says_what_it_did_and_a_clean_start_has_none(mount):
    mount.sh("mkdir t; seq 5 >> t/_append; echo \"CALL sys.flush('t');\" > _ctl")
    mount.sh("seq 3 >> t/_append; seq 4 >> t/_append")
    mount.kill()
    append(max((mount.store / "log").iterdir()), "torn")
    (mount.store / "data/000000000099.parquet").write_text("unfinished")
    with logging(mount) as lines:
        assert [line.removeprefix("bucketfs: recovery: ") for line in lines("recovery: ")] == [
            "cutting 4 bytes of unfinished or unsynced writes off the log",
            "replayed the log (commits: 2, rows: 7)",
            "removing data files that no table uses (1)",
        ]
    with logging(mount) as lines:
        assert lines("recovery: ") == []


def test_failing_tiering_is_logged_once_without_values_and_then_its_recovery(unmounted):
    mount = unmounted
    with logging(mount) as lines:
        mount.sql(
            """CREATE TABLE t (p STRING, n INT) PARTITIONED BY (p)
                   WITH ('table.datalake.enabled' = 'true'); CALL sys.tier('t')"""
        )
        obstacle = mount.store / "lake/default.db/t/p=private"
        obstacle.write_text("in the way")
        append(mount / "t/_append", "private,1\n")
        for _ in range(5):
            assert "private" in mount.sql("CALL sys.tier('t')", succeeds=False)
        assert len(lines("table t: cannot tier: ")) == 1 and not lines("again")
        obstacle.unlink()
        mount.sql("CALL sys.tier('t')")
        assert len(lines("table t: can tier again, after ")) == 1
    assert len(lines()) == 4 and not lines("private")


def test_a_flush_that_fails_by_turns_does_not_flood(unmounted):
    mount = unmounted
    with logging(mount) as lines:
        mount.sh("mkdir t")
        for _ in range(5):
            append(mount / "t/_append", "row\n")
            obstacles = [mount.store / f"data/{number:012}.parquet" for number in range(100)]
            obstacles = [path for path in obstacles if not path.exists()]
            for path in obstacles:
                path.mkdir()
            mount.sql("CALL sys.flush('t')", succeeds=False)
            for path in obstacles:
                path.rmdir()
            mount.sql("CALL sys.flush('t')")
    failures = lines("table t: cannot flush: ")
    assert len(failures) == len(lines("table t: can flush again")) == 3
    assert "repeats are left out" in failures[-1]


def test_a_failed_sync_is_logged_at_once_and_only_once(unmounted):
    mount = unmounted
    with logging(mount, "sync_interval=1h") as lines:
        mount.sh("mkdir t; echo row >> t/_append")
        with injecting(mount, "fdatasync", "error=EIO"):
            for _ in range(3):
                mount.sh("sync t/_append", succeeds=False)
        (line,) = lines("read-only")
        assert line == f"bucketfs: {status(mount / 't')['store.error']}"
    assert not lines("durable")


def test_a_full_disk_is_logged_once_and_then_that_there_is_room(unmounted):
    mount = unmounted
    with store_on_disk(mount, "tmpfs", 32) as disk, logging(mount) as lines:
        mount.sh("mkdir t")
        disk.fill()
        for _ in range(3):
            with refused(errno.ENOSPC):
                append(mount / "t/_append", os.urandom(450_000).hex() + "\n")
        wait_until(lambda: lines("cannot find room on its disk: No space"), "the disk to be full")
        disk.make_room()
        wait_until(lambda: lines("can find room on its disk again"), "the disk to have room")
        assert len(lines("room on its disk")) == 2
