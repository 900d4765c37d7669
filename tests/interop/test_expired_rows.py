"""Rows that have expired into the lake are erased and replaced like any other, or the statement is
refused. Each format's own reader is the judge."""

import errno
import json
from datetime import date, timedelta

import pytest
from harness import partitions, refused, wait_until
from interop.lake_client import FORMATS

OLD, OLDER = "2020-01-02", "2020-01-01"
NEW = (date.today() + timedelta(days=2)).isoformat()
HISTORY = "table.datalake.historical-partition.enabled"
BASE = {"bucket.num": "2", "bucket.key": "id", "deletion-vectors.enabled": "true"}


@pytest.fixture(params=FORMATS)
def lake_format(request):
    return request.param


def create(lake, keyed, options={}):
    key = ", PRIMARY KEY (dt, id)" if keyed else ""
    lake.create(
        f"(dt STRING, id INT, v STRING{key}) PARTITIONED BY (dt)",
        BASE | {"partition.expiration-time": "36500d"} | options,
    )


def add(lake, dt, ids, v="v"):
    lake.add({"dt": dt, "id": id, "v": f"{v}{id}"} for id in ids)


def expire_partitions(lake):
    lake.tier()
    lake.control("ALTER TABLE t SET ('partition.expiration-time' = '1d')")
    wait_until(lambda: not any("=2020" in name for name in partitions(lake.mount / "t")), "expiry")
    lake.control("ALTER TABLE t SET ('partition.expiration-time' = '36500d')")


def expire_rows(lake):
    lake.tier()
    lake.control("ALTER TABLE t SET ('table.log.ttl' = '1s')")
    wait_until(lambda: lake.status()["rows"] == 0, "the TTL")
    lake.control("ALTER TABLE t RESET ('table.log.ttl')")


def values(lake):
    lake.tier()
    return sorted(row["v"] for row in lake.rows())


def said(lake, statement):
    return lake.mount.sh('bucketfs sql "$MNT" 2>&1', stdin=statement)


def load(lake, text, *flags):
    words = ["bucketfs", "load", lake.mount / "t", "--name", "export", *flags]
    return lake.mount.run(*words, stdin="dt,id,v\n" + text)


@pytest.mark.parametrize("keyed", [False, True])
def test_delete_drop_and_purge_reach_expired_partitions(lake, keyed):
    create(lake, keyed, {HISTORY: "true"})
    add(lake, OLDER, [1], "secret")
    add(lake, OLD, [2, 3, 4])
    add(lake, OLD, [5], "secret")
    add(lake, NEW, [5, 6])
    expire_partitions(lake)

    assert "2 rows deleted" in said(lake, "DELETE FROM t WHERE id = 5")
    lake.control(f"ALTER TABLE t DROP PARTITION (dt = '{OLDER}')")
    lake.mount.kill()
    lake.mount.start()
    assert [row["id"] for row in lake.mount.query("SELECT id FROM t ORDER BY id")] == [2, 3, 4, 6]
    assert "0 rows deleted" in said(lake, "DELETE FROM t WHERE id IN (1, 5)")
    drop = f"ALTER TABLE t DROP PARTITION (dt = '{OLDER}')"
    assert "no partition" in lake.mount.sql(drop, succeeds=False)
    assert lake.paths_holding("secret") != []
    lake.control("CALL sys.purge('t')")
    assert lake.paths_holding("secret") == []
    assert [row["id"] for row in lake.check()] == [2, 3, 4, 6]

    merged = lake.check(
        """CREATE TABLE s (id INT); INSERT INTO s VALUES (3), (6);
           MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN DELETE"""
    )
    assert [row["id"] for row in merged] == [2, 4]


def test_an_update_is_refused_only_if_it_meets_an_expired_row(lake):
    create(lake, True, {HISTORY: "true"})
    add(lake, OLD, [1])
    add(lake, NEW, [1, 2])
    expire_partitions(lake)
    lake.control("CREATE TABLE s (id INT); INSERT INTO s VALUES (1)")
    for statement in [
        "UPDATE t SET v = 'x' WHERE id = 1",
        "MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET v = 'x'",
    ]:
        assert "DELETE them first" in lake.mount.sql(statement, succeeds=False)
    with refused(errno.EPERM):
        (lake.mount / f"t/_key/{OLD},1").unlink()
    lake.control("UPDATE t SET v = 'y' WHERE id = 2")

    lake.folder.rename(lake.mount.scratch / "away")
    assert "cannot be read" in lake.mount.sql("DELETE FROM t WHERE id = 1", succeeds=False)
    lake.control(f"UPDATE t SET v = 'z' WHERE id = 1 AND dt > '{OLD}'")
    (lake.mount.scratch / "away").rename(lake.folder)
    assert values(lake) == ["v1", "y", "z"]


def test_a_drop_by_its_first_key_takes_expired_partitions_too(lake):
    lake.create(
        "(dt STRING, id INT, v STRING) PARTITIONED BY (v, dt)",
        {"partition.expiration-time": "36500d", "table.auto-partition.key": "dt"},
    )
    add(lake, OLD, [1, 11])
    add(lake, NEW, [1])
    expire_partitions(lake)
    lake.control("ALTER TABLE t DROP PARTITION (v = 'v1')")
    assert values(lake) == ["v11"]


def test_delete_reaches_rows_past_their_ttl_and_counts_each_once(lake):
    create(lake, False)
    add(lake, NEW, range(4), "old")
    expire_rows(lake)
    add(lake, NEW, range(4), "new")
    lake.tier()
    lake.control("UPDATE t SET v = 'fixed' WHERE v = 'new2'")
    assert "expired" in lake.mount.sql("UPDATE t SET v = 'x' WHERE id = 0", succeeds=False)
    assert "4 rows deleted" in said(lake, "DELETE FROM t WHERE id IN (1, 2)")
    assert values(lake) == ["new0", "new3", "old0", "old3"]


@pytest.mark.parametrize("buckets", [2, 3])
def test_a_keyed_partition_that_is_made_again_has_each_key_once(lake, buckets):
    create(lake, True, {"table.datalake.auto-compaction": "true"})
    add(lake, OLD, range(12), "a")
    expire_partitions(lake)
    lake.control(f"ALTER TABLE t SET ('bucket.num' = '{buckets}')")
    expected = {id: f"a{id}" for id in range(12)}
    for v, ids in [("b", [0, 1, 2, 20]), ("c", [2, 3]), ("d", [21]), ("e", [3, 4])]:
        add(lake, OLD, ids, v)
        expected |= {id: f"{v}{id}" for id in ids}
        if v == "c":
            with refused(errno.EPERM):
                (lake.mount / f"t/_key/{OLD},3").unlink()
            lake.control("DELETE FROM t WHERE id IN (0, 7)")
            del expected[0], expected[7]
        assert values(lake) == sorted(expected.values())
    expire_partitions(lake)
    add(lake, OLD, [1, 5], "f")
    expected |= {1: "f1", 5: "f5"}
    assert values(lake) == sorted(expected.values())
    for id in range(6):
        assert lake.ids("id", "==", id) == [id] * (id in expected)


def selected(lake):
    return sorted(row["v"] for row in lake.mount.query("SELECT v FROM t"))


def roll_back(lake, name):
    return said(lake, f"CALL sys.rollback_to('t', '{name}')")


def test_every_reader_sees_each_key_of_a_partition_that_is_made_again(lake):
    create(lake, True, {HISTORY: "true"})
    add(lake, OLD, [1, 2, 3], "a")
    expire_partitions(lake)
    add(lake, OLD, [1], "b")
    for step in [lambda: None, lake.tier, lambda: expire_partitions(lake)]:
        step()
        assert selected(lake) == ["a2", "a3", "b1"]
        assert "a2" in (lake.mount / f"t/_key/{OLD},2").read_text()
    add(lake, OLD, [2], "c")
    assert "0 rows deleted" in said(lake, "DELETE FROM t WHERE v = 'a2'")
    assert "1 row updated" in said(lake, "UPDATE t SET v = 'd2' WHERE id = 2")
    assert selected(lake) == values(lake) == ["a3", "b1", "d2"]
    add(lake, OLD, [3], "e")
    assert "3 rows deleted" in said(lake, "DELETE FROM t")
    assert selected(lake) == values(lake) == []


def test_deleting_a_key_that_was_written_again_does_not_bring_its_old_row_back(lake):
    create(lake, True, {HISTORY: "true"})
    add(lake, OLD, [1, 2, 3, 4], "a")
    expire_partitions(lake)
    add(lake, OLD, [1], "b")
    assert "1 row deleted" in said(lake, "DELETE FROM t WHERE v = 'b1'")
    assert selected(lake) == values(lake) == ["a2", "a3", "a4"]
    load(lake, f"{OLD},2,c\n")
    load(lake, f"{NEW},2,d\n", "--replace")
    assert selected(lake) == values(lake) == ["a3", "a4", "d"]

    def change(*rows):
        text = "".join(
            json.dumps({"_change_type": kind, "dt": OLD, "id": id, "v": "e"}) + "\n"
            for kind, id in rows
        )
        return lake.mount.sh("cat >> t/_append || true; cat t/_errors", stdin=text)

    assert "expired" not in change(("+I", 9), ("-D", 9), ("-U", 4), ("+U", 4))
    assert "remove it with DELETE" in change(("-D", 3))
    assert selected(lake) == values(lake) == ["a3", "d", "e"]
    lake.control("ALTER TABLE t SET ('input.on-error' = 'skip')")
    change(("-D", 3), ("-D", 4))
    assert '"_change_type":"-D"' in (lake.mount / "t/_rejects").read_text().replace("\\", "")
    assert selected(lake) == values(lake) == ["a3", "d"]


@pytest.mark.parametrize(
    "keyed, expire", [(False, expire_rows), (False, expire_partitions), (True, expire_partitions)]
)
def test_only_a_tag_can_restore_a_load_that_was_replaced_in_the_lake(lake, keyed, expire):
    create(lake, keyed)
    load(lake, f"{OLD},1,a\n{OLD},2,b\n")
    add(lake, OLD, [3])
    lake.control("CALL sys.create_tag('t', 'keep')")
    expire(lake)
    untagged = lake.status()["seq"]
    assert "in place of 2" in lake.mount.sh(
        'bucketfs load "$MNT/t" --name export --replace 2>&1', stdin=f"dt,id,v\n{NEW},4,c\n"
    )
    refusal = lake.mount.sql(f"CALL sys.rollback_to('t', '{untagged}')", succeeds=False)
    assert "'export'" in refusal and "2 of its rows" in refusal
    assert values(lake) == ["c", "v3"]
    roll_back(lake, "keep")
    assert values(lake) == ["a", "b", "v3"]
    expire(lake)
    roll_back(lake, "keep")
    assert values(lake) == ["a", "b", "v3"]


@pytest.mark.parametrize("tiers", [False, True])
def test_only_a_tag_can_restore_a_key_that_was_written_again(lake, tiers):
    create(lake, True, {HISTORY: "true"})
    add(lake, OLD, [1, 2], "a")
    lake.control("CALL sys.create_tag('t', 'keep')")
    expire_partitions(lake)
    untagged = lake.status()["seq"]
    add(lake, OLD, [1, 3], "b")
    if tiers:
        lake.tier()
    assert "2 keys" in lake.mount.sql(f"CALL sys.rollback_to('t', '{untagged}')", succeeds=False)
    roll_back(lake, "keep")
    assert selected(lake) == values(lake) == ["a1", "a2"]


@pytest.mark.parametrize("expire", [expire_rows, expire_partitions])
def test_a_row_that_was_restored_and_has_expired_is_not_restored_beside_itself(lake, expire):
    create(lake, False)
    add(lake, OLD, [1, 2])
    lake.control("CALL sys.create_tag('t', 'keep'); DELETE FROM t WHERE id = 1")
    roll_back(lake, "keep")
    expire(lake)
    refusal = lake.mount.sql("CALL sys.rollback_to('t', 'keep')", succeeds=False)
    assert "1 row that an earlier rollback restored" in refusal
    assert values(lake) == ["v1", "v2"]
    lake.control("DELETE FROM t")
    roll_back(lake, "keep")
    assert values(lake) == ["v1", "v2"]


def test_a_tag_of_a_partition_that_was_made_again_cannot_restore_its_predecessors_keys(lake):
    create(lake, True, {HISTORY: "true"})
    add(lake, OLD, [1], "a")
    expire_partitions(lake)
    add(lake, OLD, [2], "b")
    lake.control("CALL sys.create_tag('t', 'keep')")
    expire_partitions(lake)
    add(lake, OLD, [1, 2], "c")
    lake.tier()
    assert "1 key was" in lake.mount.sql("CALL sys.rollback_to('t', 'keep')", succeeds=False)
    assert selected(lake) == values(lake) == ["c1", "c2"]
    lake.control("DELETE FROM t WHERE id = 1")
    roll_back(lake, "keep")
    assert selected(lake) == values(lake) == ["b2"]


def test_a_replaced_load_leaves_the_lake_even_after_its_ttl(lake):
    create(lake, False)
    first = f"{NEW},1,a\n{NEW},2,b\n"
    add(lake, NEW, [9])
    load(lake, first)
    expire_rows(lake)
    load(lake, first, "--replace")
    assert values(lake) == ["a", "b", "v9"]
    expire_rows(lake)
    load(lake, f"{NEW},3,c\n", "--replace")
    assert values(lake) == ["c", "v9"]


def test_a_rollback_takes_an_expired_load_out_of_the_lake(lake):
    create(lake, False)
    before = lake.status()["seq"]
    load(lake, f"{NEW},1,a\n")
    expire_rows(lake)
    lake.control(f"CALL sys.rollback_to('t', '{before}')")
    load(lake, f"{NEW},1,a\n")
    assert values(lake) == ["a"]


@pytest.mark.parametrize("keyed", [False, True])
def test_a_replaced_load_leaves_expired_partitions_after_a_rollback_too(lake, keyed):
    create(lake, keyed)
    load(lake, f"{OLD},1,a\n{OLD},2,b\n{NEW},3,c\n")
    lake.tier()
    good = lake.status()["seq"]
    load(lake, f"{OLD},1,wrong\n", "--replace")
    lake.tier()
    lake.control(f"CALL sys.rollback_to('t', '{good}')")
    add(lake, OLD, [4])
    expire_partitions(lake)
    load(lake, f"{NEW},3,d\n", "--replace")
    assert values(lake) == ["d", "v4"]
