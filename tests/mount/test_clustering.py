"""Clustering: its rules, what it saves a filter, and that every reader still gets each row once."""

import errno
import os
import random

import pytest
from harness import append, column, refused, wait_until

ON = "'clustering.incremental' = 'true'"


def lines(numbers):
    return "".join(f"{number}\n" for number in numbers)


def numbers(path):
    return [int(line) for line in path.read_text().split()]


def shuffled(items):
    return random.Random(1).sample(items, len(items))


def compact(mount):
    mount.sql("CALL sys.compact('t')")


def groups_read(mount, condition):
    steps = mount.query(f"EXPLAIN ANALYZE SELECT * FROM t WHERE {condition}")
    return next(step["row_groups"] for step in steps if step["step"] == "filter")


@pytest.fixture
def table(mount):
    mount.sql(f"CREATE TABLE t (k INT) WITH ('format' = 'csv', 'clustering.columns' = 'k', {ON})")
    return mount / "t"


@pytest.mark.parametrize(
    "key, options, cause",
    [
        ("", "", "needs clustering.columns"),
        ("", ", 'clustering.columns' = 'k,j'", "'j', a JSON column"),
        (", PRIMARY KEY (u) NOT ENFORCED", ", 'clustering.columns' = 'k'", "primary key"),
        ("", ", 'clustering.columns' = 'k', 'bucket.key' = 'u'", "bucket-append-ordered"),
    ],
)
def test_a_table_that_cannot_be_clustered_is_told_why(mount, key, options, cause):
    statement = f"CREATE TABLE t (u INT, k INT, j JSON{key}) WITH ({ON}{options})"
    assert cause in mount.sql(statement, succeeds=False)


def test_options_come_in_any_order_and_then_hold_each_other_in_place(mount, orders):
    def put(name, value):
        with open(orders / "_options" / name, "wb", buffering=0) as file:
            file.write(f"{value}\n".encode())

    put("clustering.history-partition.idle-to-full-sort", "3d")
    put("clustering.strategy", "hilbert")
    put("clustering.columns", "amount,id")
    put("bucket-append-ordered", "false")
    put("clustering.incremental", "true")
    for name in ["bucket-append-ordered", "deletion-vectors.enabled"]:
        with refused(errno.EINVAL):
            put(name, "true")
        assert name in mount.errors("orders")[-1]


def test_new_rows_are_sorted_unasked_and_the_file_is_replaced(mount, table):
    written = shuffled(range(5000))
    append(table / "_append", lines(written))
    mount.sql("CALL sys.flush('t')")
    with open(table / "bucket-0") as old:
        inode = os.fstat(old.fileno()).st_ino
        wait_until(lambda: (table / "bucket-0").stat().st_ino != inode, "clustering")
        assert old.read() == lines(written)
    assert numbers(table / "bucket-0") == sorted(written)


@pytest.mark.parametrize("strategy", ["zorder", "hilbert"])
def test_a_curve_serves_a_skewed_column_and_a_narrow_one_alike(mount, strategy):
    mount.sql(
        f"""CREATE TABLE t (id INT, skewed BIGINT, narrow STRING, filler STRING)
            WITH ('clustering.columns' = 'skewed,narrow', 'clustering.strategy' = '{strategy}')"""
    )
    ids = shuffled(range(12800))
    with open(mount / "t/_append", "w") as inlet:
        inlet.writelines(f"{i},{2 ** (i % 50)},same-{i // 50 % 8},{'x' * 2000}\n" for i in ids)
    mount.sql("CALL sys.flush('t')")
    conditions = ["skewed = 1024", "narrow = 'same-5'"]
    before = [groups_read(mount, condition) for condition in conditions]
    mount.sql(f"ALTER TABLE t SET ({ON})")
    compact(mount)
    for condition, groups in zip(conditions, before):
        assert 2 * groups_read(mount, condition) <= groups
    assert sorted(column(mount / "t/bucket-0", "id")) == sorted(ids)


def test_a_follower_and_a_consumer_get_each_row_once_in_write_order(mount, table):
    written = shuffled(range(100_000))
    mount.sh("echo 15000 > t/_options/consumer.batch-rows; mkdir t/_consumers/job")
    take = "cat t/_consumers/job/pending; echo > t/_consumers/job/commit"
    append(table / "_append", lines(written[:70_000]))
    with open(table / "_follow/earliest") as follower:
        followed = follower.read(1000)
        consumed = mount.sh(take)
        compact(mount)
        append(table / "_append", lines(written[70_000:]))
        consumed += mount.sh(take)
        compact(mount)
        followed += follower.read(len(lines(written)) - 1000)
    mount.remount()
    consumed += "".join(mount.sh(take) for _ in range(5))
    assert followed.split() == consumed.split() == lines(written).split()
    assert (table / "_consumers/job/pending").read_text() == ""
    assert mount.sh("head -n 100000 t/_follow/earliest").split() == followed.split()
    assert numbers(table / "bucket-0") == sorted(written)


def test_a_replaced_load_leaves_a_run_and_stays_gone(mount, table):
    def load(values, *flags):
        (mount.scratch / "day.csv").write_text(lines(shuffled(values)))
        mount.run("bucketfs", "load", table, "day.csv", *flags)

    kept = list(range(0, 90_000, 3))
    append(table / "_append", lines(shuffled(kept)))
    load(range(1, 90_000, 3))
    compact(mount)
    second = list(range(2, 90_000, 3))
    load(second, "--replace")
    assert sorted(numbers(table / "bucket-0")) == sorted(kept + second)
    compact(mount)
    mount.kill()
    mount.start()
    assert numbers(table / "bucket-0") == sorted(kept + second)
    assert (table / "bucket-0").stat().st_size == len(lines(kept + second))
    load([7], "--replace")
    assert numbers(table / "bucket-0") == [*kept, 7]
