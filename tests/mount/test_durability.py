"""Acknowledged rows come back once each, in order, however the daemon ends."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import append, column, rows, wait_until, writer

ROWS_A_WRITE = 40


def write_until_the_daemon_dies(path, who, acknowledged):
    with pytest.raises(OSError), writer(path) as file:
        for first in itertools.count(0, ROWS_A_WRITE):
            numbers = range(first, first + ROWS_A_WRITE)
            file.write("".join(f"{n % 3},{who},{n},{'x' * 400}\n" for n in numbers).encode())
            acknowledged[who] = numbers.stop


@pytest.mark.parametrize("options", ["", "memory=4M"], ids=["from the log", "amid flushes"])
def test_sigkill_under_concurrent_writers_keeps_each_acknowledged_row_once(mount, options):
    mount.sql(
        """CREATE TABLE t (p INT, who INT, n INT, pad STRING) PARTITIONED BY (p)
                 WITH ('bucket.num' = '3', 'bucket.key' = 'n')"""
    )
    mount.remount(options)
    acknowledged = {}
    for crew in [range(0, 3), range(3, 6), range(6, 9)]:
        with ThreadPoolExecutor() as pool:
            writers = [
                pool.submit(write_until_the_daemon_dies, mount / "t/_append", who, acknowledged)
                for who in crew
            ]
            try:
                wait_until(lambda: all(acknowledged.get(who, 0) > 3000 for who in crew), "rows")
            finally:
                mount.kill()
        for future in writers:
            future.result()
        mount.start(options)

    stored = {who: [] for who in acknowledged}
    for path in (mount / "t").glob("p=*/bucket-*"):
        found = rows(path)
        for who in stored:
            numbers = [row["n"] for row in found if row["who"] == who]
            assert numbers == sorted(numbers)
            stored[who] += numbers
    for who, count in acknowledged.items():
        assert len(stored[who]) in (count, count + ROWS_A_WRITE), "a write is whole or absent"
        assert sorted(stored[who]) == list(range(len(stored[who])))


def test_recovery_repeats_nothing_that_was_flushed(mount):
    mount.sh("mkdir a b")
    for n in range(1, 4):
        mount.sh(f"echo {n} | tee a/_append b/_append; sync a/_append")
        mount.sql("CALL sys.flush('a')")
        mount.kill()
        mount.start()
        mount.sh(f"seq {n} | cmp - a/bucket-0; seq {n} | cmp - b/bucket-0")


def test_a_dropped_partition_stays_dropped_after_a_kill(mount, orders):
    append(orders / "_append", "a,1,1\nb,2,2\n")
    mount.sql("ALTER TABLE orders DROP PARTITION (dt = 'a')")
    append(orders / "_append", "a,3,3\n")
    mount.kill()
    mount.start()
    assert sorted(column(orders / "_rows", "id")) == [2, 3]


def test_o_sync_and_fsync_return_without_waiting_for_the_sync_interval(mount):
    mount.remount("sync_interval=1h")
    mount.sh(
        """mkdir t; seq 50 | dd of=t/_append bs=7 oflag=sync; sync t/_append t
                seq 51 60 | dd of=t/_append conv=fsync"""
    )
    mount.kill()
    mount.start()
    mount.sh("seq 60 | cmp - t/bucket-0")


def test_a_damaged_file_is_an_error_and_never_other_rows(mount):
    mount.sh("mkdir t; seq 5000 >> t/_append")
    mount.sql("CALL sys.flush('t')")
    mount.stop()
    [path] = (mount.store / "data").rglob("*.parquet")
    data = bytearray(path.read_bytes())
    data[60] ^= 1
    path.write_bytes(data)
    mount.start()
    assert "Input/output error" in mount.sh("cat t/bucket-0", succeeds=False)
    assert path.name in mount.errors()[-1]
