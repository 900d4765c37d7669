"""bucketfs status --check, _health and their metrics: each trouble shows, and ends by itself."""

import errno
import os
import subprocess

from disks import store_on_disk
from harness import append, refused, status, wait_until
from injection import injecting


def check(mount, table=""):
    """What the command printed. Its exit status must agree."""
    words = ("bucketfs", "status", mount / table, "--check")
    child = mount.spawn(*words, stdout=subprocess.PIPE, text=True)
    printed = child.communicate()[0]
    assert child.returncode == (1 if printed else 0)
    return printed


def metric(mount, name, table=None):
    key = f"bucketfs_{name}" + ("" if table is None else f'{{table="{table}"}}')
    lines = (mount / "_metrics").read_text().splitlines()
    (value,) = (line.split()[1] for line in lines if line.split()[0] == key)
    return int(value)


def test_a_bad_row_is_no_trouble_and_written_rows_are_counted(mount):
    mount.sql("CREATE TABLE t (n INT) WITH ('deletion-vectors.enabled' = 'true')")
    append(mount / "t/_append", "1\n2\n")
    with refused(errno.EINVAL):
        append(mount / "t/_append", "x\n")
    mount.sh("echo 3 > t/_load/.a; mv t/_load/.a t/_load/a")
    mount.sql("INSERT INTO t VALUES (4); DELETE FROM t WHERE n < 3; CALL sys.purge('t')")
    assert check(mount) == check(mount, "t") == ""
    assert metric(mount, "rows_written_total", "t") == 4
    assert "--json" in mount.sh("bucketfs status . --check --json", succeeds=False)


def test_a_full_disk_shows_even_without_tables(unmounted):
    mount = unmounted
    with store_on_disk(mount, "tmpfs", 32) as disk:
        mount.start()
        assert (check(mount), metric(mount, "disk_full")) == ("", 0)
        disk.fill()
        assert "disk is full" in check(mount)
        assert metric(mount, "disk_full") == 1
        disk.make_room()
        wait_until(lambda: check(mount) == "", "the disk to have room")


def test_writes_that_a_full_disk_refused_are_over_once_it_has_room(unmounted):
    mount = unmounted
    with store_on_disk(mount, "tmpfs", 32) as disk:
        mount.start()
        mount.sh("mkdir t")
        disk.fill()
        with refused(errno.ENOSPC):
            append(mount / "t/_append", os.urandom(450_000).hex() + "\n")
        assert "table t: writes are failing: " in check(mount)
        assert metric(mount, "writes_failing", "t") == metric(mount, "failed_writes_total", "t") == 1
        disk.make_room()
        wait_until(lambda: check(mount) == "", "the disk to have room")
        assert metric(mount, "failed_writes_total", "t") == 1


def test_a_writer_whose_every_row_is_bad_shows_until_a_row_is_stored(mount):
    mount.sql("CREATE TABLE t (n INT)")
    for _ in range(10):
        assert check(mount) == ""
        with refused(errno.EINVAL):
            append(mount / "t/_append", "12x\n")
    assert "writes are failing" in check(mount) and "12x" in check(mount)
    append(mount / "t/_append", "12\n")
    assert (check(mount), metric(mount, "failed_writes_total", "t")) == ("", 10)


def test_a_read_only_store_says_why(mount):
    mount.remount("ro")
    assert "mounted read-only" in check(mount)
    mount.remount("sync_interval=1h")
    mount.sh("mkdir t; echo row >> t/_append")
    assert metric(mount, "read_only") == 0
    with injecting(mount, "fdatasync", "error=EIO"):
        mount.sh("sync t/_append", succeeds=False)
    assert check(mount) == check(mount, "t") == status(mount / "t")["store.error"] + "\n"
    assert metric(mount, "read_only") == 1
    mount.kill()
    mount.start()


def test_a_failing_flush_shows_until_one_succeeds(mount):
    mount.sh("mkdir t other; echo row >> t/_append")
    obstacles = [mount.store / f"data/{number:012}.parquet" for number in range(100)]
    for path in obstacles:
        path.mkdir()
    mount.sql("CALL sys.flush('t')", succeeds=False)
    assert check(mount).startswith("table t: a background job cannot flush: ")
    assert check(mount, "other") == ""
    assert [metric(mount, "background_failing", name) for name in ("t", "other")] == [1, 0]
    for path in obstacles:
        path.rmdir()
    mount.sql("CALL sys.flush('t')")
    assert check(mount) == ""


def test_a_failing_lake_shows_with_its_lag_until_it_works_or_is_turned_off(mount):
    folder = mount.store / "lake/default.db"
    folder.mkdir(parents=True)
    for name in "ab":
        (folder / name).write_text("in the way")
        mount.sql(
            f"""CREATE TABLE {name} (n INT) WITH ('table.datalake.enabled' = 'true',
                'table.datalake.freshness' = '200ms'); INSERT INTO {name} VALUES (1)"""
        )
    wait_until(lambda: check(mount).count("the lake is failing") == 2, "both lakes to fail")
    assert "move away the file" in check(mount, "a")
    assert metric(mount, "lake_failing", "a") == 1
    wait_until(lambda: metric(mount, "lake_lag_seconds", "a") >= 1, "the lag to grow")
    (folder / "a").unlink()
    (mount / "b/_options/table.datalake.enabled").write_text("false\n")
    wait_until(lambda: check(mount) == "", "the lake to work")
    wait_until(lambda: metric(mount, "lake_lag_seconds", "a") == 0, "the lake to catch up")


def test_dropped_rejects_show(mount):
    mount.sql(
        """CREATE TABLE t (n INT)
           WITH ('input.on-error' = 'skip', 'input.rejects.max-size' = '64K')"""
    )
    append(mount / "t/_append", "1\n" + "2x\n" * 100)
    assert check(mount) == ""
    for _ in range(10):
        append(mount / "t/_append", "1\n" + "2x\n" * 100)
    assert "table t: rejects have recently been dropped" in check(mount)
    assert metric(mount, "rejects_dropping", "t") == 1
    assert metric(mount, "rejects_dropped_total", "t") == status(mount / "t")["rejects.dropped"] > 0


def test_rejects_that_one_write_had_no_room_for_show(mount):
    mount.sql(
        """CREATE TABLE t (n INT)
           WITH ('input.on-error' = 'skip', 'input.rejects.max-size' = '64K')"""
    )
    append(mount / "t/_append", "1\n" + "2x\n" * 540)
    assert status(mount / "t")["rejects.dropped"] > 0
    assert "rejects have recently been dropped" in check(mount)
