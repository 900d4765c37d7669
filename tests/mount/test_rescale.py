"""A partition keeps the bucket count that was in force when it was made."""

import errno
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import append, buckets, column, partitions, refused, rows, writer


def stamps(table):
    return {name: int(line["buckets"]) for name, line in partitions(table).items()}


def test_raising_and_lowering_the_count_affects_only_new_partitions(mount, orders):
    mount.sh("echo a,1,1 >> orders/_append; echo 8 > orders/_options/bucket.num; mkdir orders/dt=b")
    mount.sql(
        "ALTER TABLE orders SET ('bucket.num' = '3'); ALTER TABLE orders ADD PARTITION (dt = 'c')"
    )
    mount.sh("""echo "SET ('bucket.num' = '1')" > orders/_ctl; echo d,1,1 >> orders/_append""")
    expected = {"dt=a": 2, "dt=b": 8, "dt=c": 3, "dt=d": 1}
    assert stamps(orders) == expected
    mount.kill()
    mount.start()
    assert {name: len(buckets(orders / name)) for name in expected} == expected
    assert mount.query("CALL sys.list_partition_infos('db', 'orders')") == [
        {
            "partition_id": int(line["id"]),
            "partition_name": name[3:],
            "bucket_count": expected[name],
        }
        for name, line in partitions(orders).items()
    ]
    assert "'bucket.num' = '1'" in mount.sql("SHOW CREATE TABLE orders")


def test_a_partition_made_again_gets_a_new_stamp_and_id(mount, orders):
    append(orders / "_append", "a,1,1\n")
    old_id = partitions(orders)["dt=a"]["id"]
    mount.sql(
        "ALTER TABLE orders SET ('bucket.num' = '5'); ALTER TABLE orders DROP PARTITION (dt = 'a')"
    )
    mount.remount()
    append(orders / "_append", "a,2,2\n")
    assert stamps(orders) == {"dt=a": 5}
    assert partitions(orders)["dt=a"]["id"] != old_id
    assert column(orders / "_rows", "id") == [2]


@pytest.mark.parametrize("count", ["0", "-1", "4097", "4294967298"])
def test_a_count_out_of_range_is_refused(mount, orders, count):
    with refused(errno.EINVAL):
        (orders / "_options/bucket.num").write_text(count + "\n")
    assert "bucket.num" in mount.errors("orders")[-1]
    assert "bucket.num" in mount.sql(
        f"ALTER TABLE orders SET ('bucket.num' = '{count}')", succeeds=False
    )
    assert (orders / "_options/bucket.num").read_text() == "2\n"


def test_the_mount_sets_the_greatest_count(mount, orders):
    mount.remount("max.bucket.num=8")
    (orders / "_options/bucket.num").write_text("8\n")
    with refused(errno.EINVAL):
        (orders / "_options/bucket.num").write_text("9\n")
    assert "max.bucket.num" in mount.errors()[-1]


def test_an_unpartitioned_table_takes_only_the_count_that_it_has(mount):
    mount.sql("CREATE TABLE t (n INT) WITH ('bucket.num' = '2')")
    (mount / "t/_options/bucket.num").write_text("2\n")
    with refused(errno.EINVAL):
        (mount / "t/_options/bucket.num").write_text("4\n")
    assert "partitioned" in mount.errors()[-1]
    assert "partitioned" in mount.sql("ALTER TABLE t RESET ('bucket.num')", succeeds=False)
    assert len(buckets(mount / "t")) == 2


def test_the_bucket_key_is_fixed_and_a_refused_change_changes_nothing(mount, orders):
    before = (orders / "_schema").read_text()
    change = "ALTER TABLE orders SET ('bucket.num' = '4', 'bucket.key' = 'amount')"
    assert "bucket.key" in mount.sql(change, succeeds=False)
    assert (orders / "_schema").read_text() == before


def test_an_open_writer_follows_each_change_even_in_mid_row(orders):
    with writer(orders / "_append") as file:
        file.write(b"a,1,1\nb,")
        (orders / "_options/bucket.num").write_text("5\n")
        file.write(b"1,2\na,1,3\n")
    assert stamps(orders) == {"dt=a": 2, "dt=b": 5}
    assert sorted(column(path, "amount") for path in buckets(orders / "dt=a")) == [[], [1, 3]]


def test_writers_racing_rescales_never_fail_or_misroute(mount, orders):
    """1260 is a multiple of every count used, so a key's bucket among 1260 gives it among any."""
    keys, rounds, counts = range(12), 150, [3, 7, 2, 5, 4, 9]
    mount.sql("CREATE TABLE guide (id BIGINT) WITH ('bucket.num' = '1260', 'bucket.key' = 'id')")
    append(mount / "guide/_append", "".join(f"{key}\n" for key in keys))
    home = {
        key: number
        for number, path in enumerate(buckets(mount / "guide"))
        for key in column(path, "id")
    }
    altered = threading.Semaphore(0)

    def write(who):
        with writer(orders / "_append") as file:
            for dt in range(rounds):
                if dt % 10 == 0:
                    assert altered.acquire(timeout=30)
                file.write("".join(f"{dt},{key},{who}\n" for key in keys).encode())

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, who) for who in range(3)]
        for count in itertools.cycle(counts):
            (orders / "_options/bucket.num").write_text(f"{count}\n")
            altered.release()
            if all(future.done() for future in writers):
                break
        for future in writers:
            future.result()

    live = stamps(orders)
    assert len(live) == rounds and len(set(live.values())) > 1
    mount.kill()
    mount.start()
    assert stamps(orders) == live
    for name, count in live.items():
        found = [
            (row["id"], row["amount"], number)
            for number, path in enumerate(buckets(orders / name))
            for row in rows(path)
        ]
        assert sorted(found) == [(key, who, home[key] % count) for key in keys for who in range(3)]
