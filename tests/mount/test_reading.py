"""Bucket files and _rows behave as ordinary text files, wherever their rows are kept."""

import mmap
import os
import random

import pytest
from harness import append, status, wait_until


def lines(first, end):
    return b"".join(
        b'{"n":%d,"s":"%s"}\n' % (n, "é".encode() * (n % 40)) for n in range(first, end)
    )


@pytest.fixture
def text(mount):
    """What table t holds: two flushes, and a last third that is still in memory."""
    mount.sql("CREATE TABLE t (n INT, s STRING)")
    for first in range(0, 30000, 10000):
        mount.sql("CALL sys.flush('t')")
        append(mount / "t/_append", lines(first, first + 10000))
    return lines(0, 30000)


@pytest.mark.parametrize("name", ["bucket-0", "_rows", "_rows.jsonl"])
def test_a_file_has_an_exact_size_and_can_be_seeked_and_mapped(mount, text, name):
    chance = random.Random(1)
    with open(mount / "t" / name, "rb", buffering=0) as file:
        assert os.fstat(file.fileno()).st_size == file.seek(0, os.SEEK_END) == len(text)
        for offset in [
            len(text) + 1,
            len(text),
            len(text) - 1,
            *chance.sample(range(len(text)), 30),
        ]:
            size = chance.choice([1, 100, 5000, 300000])
            assert os.pread(file.fileno(), size, offset) == text[offset : offset + size]
        with mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            assert mapped[:] == text


def test_ordinary_tools_see_what_they_would_in_a_plain_file(mount, text):
    (mount.scratch / "plain").write_bytes(text)
    for tool in ["wc", "tac", "tail -n 3", "tail -c 70000", "head -n 5", "grep -c éé", "sort"]:
        for name in ["bucket-0", "_rows"]:
            mount.sh(f'cmp <({tool} < t/{name}) <({tool} < "$SCRATCH/plain")')
    mount.sh('cp t/bucket-0 "$SCRATCH/copy"; cmp "$SCRATCH/copy" "$SCRATCH/plain"')


def test_walking_the_tree_meets_each_row_once_and_changes_nothing(mount, text):
    assert mount.sh("""grep -rl '"n":12345,' .; du -s . > /dev/null""") == "./t/bucket-0\n"
    mount.sh('mkdir "$SCRATCH/copy"; tar -c . | tar -xC "$SCRATCH/copy"; diff -r . "$SCRATCH/copy"')
    assert (mount.scratch / "copy/t/bucket-0").read_bytes() == text
    assert mount.errors() == []


def test_flush_compaction_and_remount_change_neither_bytes_nor_inode(mount, text):
    bucket = mount / "t/bucket-0"
    inode = bucket.stat().st_ino
    for step in [
        lambda: mount.sql("CALL sys.flush('t')"),
        lambda: mount.sql("CALL sys.compact('t')"),
        mount.remount,
        lambda: (mount.kill(), mount.start()),
    ]:
        step()
        assert (bucket.stat().st_ino, bucket.stat().st_size) == (inode, len(text))
        assert bucket.read_bytes() == text
    assert status(mount / "t")["files"] == 1


def test_small_files_are_merged_unasked(mount):
    (mount / "t").mkdir()
    for n in range(1, 21):
        mount.sql(f"INSERT INTO t VALUES ('{n}'); CALL sys.flush('t')")
    wait_until(lambda: len(list((mount.store / "data").rglob("*.parquet"))) < 10, "a merge")
    mount.sh("seq 20 | cmp - t/bucket-0")


def test_rows_shows_the_moment_of_opening_even_after_a_drop(mount, text):
    with open(mount / "t/_rows", "rb") as file:
        append(mount / "t/_append", lines(0, 1))
        assert (mount / "t/_rows").read_bytes() == text + lines(0, 1)
        mount.sql("CALL sys.compact('t'); DROP TABLE t")
        assert file.read() == text


def test_rows_csv_has_a_header_and_tells_null_from_empty(mount):
    mount.sql(
        """CREATE TABLE t (n INT, s STRING);
                 INSERT INTO t VALUES (1, NULL), (2, ''), (3, 'a,"b"')"""
    )
    expected = 'n,s\n1,\n2,""\n3,"a,""b"""\n'
    assert (mount / "t/_rows.csv").read_text() == mount.sql("SELECT * FROM t") == expected


def test_tail_follows_each_row_once_across_flush_and_compaction(mount):
    (mount / "t").mkdir()
    seen = mount.scratch / "seen"
    with seen.open("wb") as output:
        mount.spawn("tail", "-f", "-s", "0.01", mount / "t/bucket-0", stdout=output, stderr=output)
    expected = ""
    for n, procedure in enumerate(["flush", "flush", "compact", "compact"]):
        append(mount / "t/_append", f"row {n}\n")
        expected += f"row {n}\n"
        wait_until(lambda: seen.stat().st_size >= len(expected), "tail")
        assert seen.read_text() == expected
        mount.sql(f"CALL sys.{procedure}('t')")


def test_no_size_is_stale_however_soon_after_a_write_it_is_asked(mount):
    mount.sql("CREATE TABLE t (n INT) WITH ('format' = 'csv')")
    bucket = mount / "t/bucket-0"
    with open(mount / "t/_append", "ab", buffering=0) as writer:
        for size in range(0, 800, 4):
            assert os.stat(bucket).st_size == size
            writer.write(b"1\n")
            reader = os.open(bucket, os.O_RDONLY)
            writer.write(b"2\n")
            assert os.fstat(reader).st_size == size + 4
            os.close(reader)


def go_through_many(bucket):
    """As ls -l does."""
    for _ in range(300):
        size = os.stat(bucket).st_size
    return size


def test_a_change_right_after_a_listing_shows_at_once(mount):
    mount.sql(
        "CREATE TABLE t (p INT, n INT, PRIMARY KEY (p, n)) PARTITIONED BY (p) "
        "WITH ('format' = 'csv')"
    )
    bucket = mount / "t/p=1/bucket-0"
    for _ in range(5):
        append(mount / "t/_append", "1,1\n")
        assert go_through_many(bucket) == 4
        append(mount / "t/_append", "1,2")
        assert os.stat(bucket).st_size == go_through_many(bucket) == 8
        os.unlink(mount / "t/_key/1,1")
        assert os.stat(bucket).st_size == go_through_many(bucket) == 4
        append(mount / "_ctl", "ALTER TABLE t RENAME TO u;\n")
        assert not bucket.exists()
        os.rename(mount / "u", mount / "t")
        go_through_many(bucket)
        append(mount / "_ctl", "ALTER TABLE t DROP PARTITION (p = 1);\n")
        assert not bucket.exists()


def test_files_opened_during_a_listing_are_as_separate_as_ever(mount):
    mount.sql("CREATE TABLE t (n INT) WITH ('format' = 'csv')")
    append(mount / "t/_append", "1\n2\n")
    bucket = mount / "t/bucket-0"
    go_through_many(bucket)
    with open(bucket, "rb") as first, open(bucket, "rb") as second:
        with mmap.mmap(first.fileno(), 0, prot=mmap.PROT_READ) as mapped:
            assert mapped[:] == b"1\n2\n"
            append(mount / "t/_append", "3\n")
            with mmap.mmap(second.fileno(), 0, prot=mmap.PROT_READ) as later:
                assert later[:] == b"1\n2\n3\n"


def test_what_was_printed_ahead_serves_any_next_read_and_hides_no_append(mount, text):
    chance = random.Random(1)
    block = 1 << 16
    for round in range(20):
        with open(mount / "t/bucket-0", "rb", buffering=0) as file:
            offset = 0
            while offset < len(text):
                size = chance.choice([block] * 6 + [100, 3 * block])
                if len(text) - offset < size and chance.random() < 0.5:
                    append(mount / "t/_append", lines(round, round + 1))
                    text += lines(round, round + 1)
                assert os.pread(file.fileno(), size, offset) == text[offset : offset + size]
                offset += chance.choice([size] * 9 + [size // 2])
                if chance.random() < 0.02:
                    break


@pytest.mark.skipif(os.getuid() != 0, reason="mounting over a folder needs root")
def test_a_mount_over_a_table_outlasts_listings_and_changes(mount):
    mount.sh("mkdir t hidden; echo 1 >> t/_append; mount -t tmpfs mask hidden")
    try:
        go_through_many(mount / "t/bucket-0")
        append(mount / "t/_append", "2\n")
        assert list((mount / "hidden").iterdir()) == []
    finally:
        mount.sh("umount hidden")
