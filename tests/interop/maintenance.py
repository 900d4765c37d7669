"""What must hold when another engine maintains the lake between rounds. The lake that these take has
that engine's `compact()`, `rewrite_manifests()`, `expire()`, `snapshot()` and `roll_back(snapshot)`."""

from datetime import date, timedelta

from harness import partitions, wait_until
from interop.lake_client import comparable

APPENDS = "(dt STRING, id BIGINT, name STRING) PARTITIONED BY (dt)"
KEYED = "(dt STRING, id BIGINT, name STRING, PRIMARY KEY (dt, id)) PARTITIONED BY (dt)"
OPTIONS = {"bucket.num": "2", "bucket.key": "id", "deletion-vectors.enabled": "true"}
OLD = "2020-01-01"
NEW = (date.today() + timedelta(days=2)).isoformat()


def events(ids, name="first", dts=(OLD, NEW)):
    return [{"dt": dt, "id": id, "name": f"{name}-{id % 5}"} for id in ids for dt in dts]


def expire_old_partition(lake):
    lake.tier()
    lake.control("ALTER TABLE t SET ('partition.expiration-time' = '1d')")
    wait_until(lambda: f"dt={OLD}" not in partitions(lake.mount / "t"), "the partition to expire")


def expire_all_rows(lake):
    lake.tier()
    lake.control("ALTER TABLE t SET ('table.log.ttl' = '1s')")
    wait_until(lambda: lake.status()["rows"] == 0, "the TTL")
    lake.control("ALTER TABLE t RESET ('table.log.ttl')")


def changes_stay_exact(lake, columns):
    lake.create(columns, OPTIONS)
    lake.add(events(range(30)))
    lake.check()
    for round, maintain in enumerate([lake.compact, lake.rewrite_manifests, lake.expire] * 2):
        lake.add(events(range(20, 40 + round), "later"))  # upserts, or rows that are there twice
        lake.check(f"DELETE FROM t WHERE id = {round}")
        lake.compact()
        maintain()
        lake.add(events([100 + round]))
        if round < 3:
            lake.check()
        lake.check(f"UPDATE t SET name = 'changed' WHERE id = {10 + round}; DELETE FROM t WHERE id = {20 + round}")
    lake.compact()
    lake.check(f"ALTER TABLE t DROP PARTITION (dt = '{OLD}')")
    assert len(lake.check("DELETE FROM t WHERE id <> 15")) == 1


def a_rollback_is_caught_up(lake, columns):
    lake.create(columns, OPTIONS)
    lake.add(events(range(20)))
    lake.check()
    first = lake.snapshot()
    lake.add(events(range(15, 30), "later"))
    lake.check("DELETE FROM t WHERE id < 3")
    lake.roll_back(first)
    lake.check()

    lake.compact()
    compacted = lake.snapshot()
    lake.add(events(range(25, 35), "last"))
    lake.check("DELETE FROM t WHERE id < 6")
    lake.roll_back(compacted)
    lake.check()

    # The store forgets a dropped partition, so this time it sends the whole table.
    lake.check(f"ALTER TABLE t DROP PARTITION (dt = '{OLD}')")
    lake.roll_back(first)
    assert {row["dt"] for row in lake.check()} == {NEW}
    lake.add(events([50]))
    lake.check("DELETE FROM t WHERE id = 7")


def expired_rows_survive(lake):
    lake.create(APPENDS, OPTIONS)
    expired = events(range(10))
    lake.add(expired)
    expire_all_rows(lake)
    lake.add(events(range(5, 15)))
    lake.tier()
    lake.compact()
    lake.expire()
    lake.tier("DELETE FROM t WHERE id = 12")
    assert lake.rows() == comparable(expired + [row for row in events(range(5, 15)) if row["id"] != 12])
    lake.compact()
    lake.tier("DELETE FROM t WHERE id IN (1, 6)")
    assert [row["id"] for row in lake.rows()][::2] == [0, 2, 3, 4, 5, 5, 7, 7, 8, 8, 9, 9, 10, 11, 13, 14]
