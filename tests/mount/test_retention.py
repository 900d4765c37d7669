"""Nothing is deleted by surprise: not for a unit, not from a tag, and not for a wrong clock."""

import datetime
import errno
import json

import clocks
import pytest
from harness import append, column, refused, status, wait_until

DAILY = "CREATE TABLE t (d DATE, i INT) PARTITIONED BY (day(d))"


def days_ago(days):
    return datetime.datetime.now(datetime.timezone.utc).date() - datetime.timedelta(days)


def write_days(mount, *ages):
    append(mount / "t/_append", "".join(f"{days_ago(age)},{age}\n" for age in ages))


def wait_for_rows(table, count):
    wait_until(lambda: status(table)["rows"] == count, f"{count} rows to be left")


@pytest.mark.parametrize(
    "option", ["partition.expiration-time", "table.log.ttl", "snapshot.time-retained"]
)
def test_a_bare_m_is_refused_where_it_would_delete(mount, option):
    mount.sql(DAILY)
    for value in ["6M", "6m", "6 m"]:
        with refused(errno.EINVAL):
            append(mount / "t/_options" / option, value + "\n")
        assert "min or mo" in mount.errors("t")[-1]
    mount.sql(f"ALTER TABLE t SET ('{option}' = '6min', 'table.datalake.freshness' = '6m')")


def test_years_months_and_weeks_keep_what_they_say(mount):
    mount.sql(DAILY)
    write_days(mount, 20, 25, 175, 185, 360, 370)
    for value, kept in [("1y", 5), ("6mo", 3), ("3w", 1)]:
        append(mount / "t/_options/partition.expiration-time", value + "\n")
        wait_for_rows(mount / "t", kept)
    assert "unit of time" in mount.sql(
        "SELECT count(*) FROM t EMIT PERIODIC 1 month", succeeds=False
    )


def test_a_tag_keeps_expired_partitions_through_a_backup_and_gives_them_back(mount):
    table = mount / "t"
    mount.sql(DAILY)
    write_days(mount, 2, 10, 40)
    mount.sh("mkdir t/_snapshots/keep; echo 1w > t/_options/partition.expiration-time")
    wait_for_rows(table, 1)
    assert (status(table)["partitions"], status(table)["tags.rows"]) == (1, 2)
    mount.run("bucketfs", "backup", mount.path, mount.scratch / "copy")
    mount.stop()
    mount.store = mount.scratch / "copy"
    mount.run("bucketfs", "fsck", "--salvage", mount.store)
    mount.start()
    assert column(table / "_snapshots/keep/_rows", "i") == [40, 10, 2]
    mount.sql("ALTER TABLE t RESET ('partition.expiration-time')")
    mount.sql("CALL sys.rollback_to('t', 'keep')")
    assert column(table / "_rows", "i") == [40, 10, 2]


def test_a_salvage_says_what_a_tag_has_lost(mount):
    mount.sql("CREATE TABLE t (i INT); INSERT INTO t VALUES (1); CALL sys.create_tag('t', 'keep')")
    append(mount / "t/_options/table.log.ttl", "1ms\n")
    wait_for_rows(mount / "t", 0)
    mount.stop()
    mount.run("sh", "-c", "truncate -s 9 store/data/*")
    said = mount.run("sh", "-c", "bucketfs fsck --salvage store 2>&1; bucketfs fsck store")
    assert "its tags lose 1 rows" in said


def test_rmdir_of_a_table_is_refused_while_a_tag_has_rows(mount):
    mount.sql(
        """CREATE TABLE t (i INT, PRIMARY KEY (i)); CALL sys.create_tag('t', 'empty');
           INSERT INTO t VALUES (1), (2); CALL sys.create_tag('t', 'keep'); DELETE FROM t"""
    )
    figures = status(mount / "t")
    assert (figures["tags"], figures["tags.rows"]) == (2, 2) and figures["tags.bytes"] > 0
    with refused(errno.ENOTEMPTY):
        (mount / "t").rmdir()
    assert "'keep'" in mount.errors()[-1]
    mount.sh("rmdir t/_snapshots/keep t")


def test_max_size_takes_the_oldest_rows_only_once_the_lake_has_them(mount):
    options = "'format' = 'text', 'table.log.max-size' = '1M'"
    lake = "'table.datalake.enabled' = 'true', 'table.datalake.freshness' = '1h'"
    mount.sql(f"CREATE TABLE t (line STRING) WITH ({options}, {lake}); CALL sys.tier('t')")
    mount.sql(f"CREATE TABLE control (line STRING) WITH ({options})")
    mount.sh("head -c 2M /dev/urandom | base64 -w 1000 > $SCRATCH/lines")
    lines = (mount.scratch / "lines").read_text()
    for name in ["t", "control"]:
        mount.sh(f"split -l 100 --filter 'cat >> {name}/_append' $SCRATCH/lines")
        mount.sql(f"CALL sys.flush('{name}')")
    wait_until(lambda: status(mount / "control")["bytes"] <= 1 << 20, "the control to shrink")
    assert (mount / "t/bucket-0").read_text() == lines
    mount.sql("CALL sys.tier('t')")
    wait_until(lambda: status(mount / "t")["bytes"] <= 1 << 20, "the table to shrink")
    left = (mount / "t/bucket-0").read_text()
    assert lines.endswith(left) and len(left) > len(lines) / 3

    keyed = f"CREATE TABLE k (line STRING, PRIMARY KEY (line)) WITH ({options})"
    assert "append tables" in mount.sql(keyed, succeeds=False)


def test_a_rollback_does_not_add_expired_rows_that_the_lake_has(mount):
    mount.sql(
        """CREATE TABLE t (i INT) WITH ('table.datalake.enabled' = 'true',
               'deletion-vectors.enabled' = 'true');
           INSERT INTO t VALUES (1), (2); CALL sys.create_tag('t', 'keep');
           DELETE FROM t WHERE i = 2; CALL sys.tier('t');
           ALTER TABLE t SET ('table.log.ttl' = '1ms')"""
    )
    wait_for_rows(mount / "t", 0)
    mount.sql("ALTER TABLE t RESET ('table.log.ttl'); CALL sys.rollback_to('t', 'keep')")
    assert column(mount / "t/_rows", "i") == [2]
    assert column(mount / "t/_snapshots/keep/_rows", "i") == [1, 2]


def test_a_mount_under_a_clock_that_is_a_year_ahead_does_no_lasting_harm(mount):
    mount.sql(f"{DAILY} WITH ('partition.expiration-time' = '3w'); CREATE TABLE brief (i INT)")
    write_days(mount, 1)
    mount.remount(prefix=clocks.ahead(mount, 365))
    write_days(mount, 2)
    mount.sql("INSERT INTO brief VALUES (1); ALTER TABLE brief SET ('table.log.ttl' = '1ms')")
    assert "365.0 days" in status(mount / "t")["expiry.paused"]
    assert "expiry waits" in mount.run("bucketfs", "status", mount.path)
    assert "expiry waits" in json.dumps(
        json.loads(mount.run("bucketfs", "status", "--json", mount / "t"))
    )

    mount.remount()
    assert "expiry.paused" not in status(mount / "t")
    write_days(mount, 3)
    now = datetime.datetime.now(datetime.timezone.utc).strftime("%FT%T.%fZ")
    write_days(mount, 4)
    mount.sql(f"CALL sys.rollback_to('t', '{now}')")
    assert column(mount / "t/_rows", "i") == [3, 2, 1]
    wait_for_rows(mount / "brief", 0)
