"""Several stores feed one Iceberg table, through a real catalog."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import Mount, wait_until
from interop.lake_client import comparable
from interop.remote_lake import BUCKETED, EVENTS, RemoteLake, events

SHARED = BUCKETED | {"table.datalake.shared": "true"}


@pytest.fixture
def lake_format():
    return "iceberg"


@pytest.fixture
def hosts(command, tmp_path, reader, seaweed):
    site = seaweed.make_shared_site()
    with contextlib.ExitStack() as stack:
        lakes = []
        for name in "abc":
            (tmp_path / name).mkdir()
            mount = stack.enter_context(Mount(command, tmp_path / name))
            site.start(mount)
            lakes.append(RemoteLake(mount, reader, "iceberg", site))
        yield lakes


def all_rows(hosts):
    return comparable(row for host in hosts for row in host.mount.query("SELECT * FROM t"))


def test_sharing_without_a_catalog_is_refused_by_the_statement(mount):
    iceberg = "'table.datalake.format' = 'iceberg'"
    shared = "'table.datalake.shared' = 'true'"
    mount.sql(f"CREATE TABLE t (id INT) WITH ({iceberg})")
    for statement in (
        f"CREATE TABLE u (id INT) WITH ({iceberg}, {shared})",
        f"ALTER TABLE t SET ({shared})",
    ):
        assert "mount with -o catalog=URL" in mount.sql(statement, succeeds=False)
    mount.sh("echo true > t/_options/table.datalake.shared", succeeds=False)
    assert (mount / "t/_options/table.datalake.shared").read_text() == "false\n"


def test_schemas_must_agree(hosts):
    first, second, third = hosts
    for id, host in enumerate([first, second]):
        host.create(EVENTS, SHARED)
        host.add(events([id]))
        host.tier()
    third.create(EVENTS.replace("name STRING", "name INT"), SHARED)
    third.mount.sql("INSERT INTO t VALUES ('a', 9, 9)")
    assert "column 3 is 'name' STRING, and here it is 'name' INT" in third.failure()

    alter = "ALTER TABLE t ADD COLUMN more INT"
    first.tier(f"{alter}; INSERT INTO t VALUES ('a', 2, 'n2', 7)")
    second.add(events([3]))
    assert "column 4 is 'more' INT, and here it is missing" in second.failure()
    assert "ALTER TABLE" in second.status()["lake.error"]
    second.tier(alter)
    assert "lake.error" not in second.status()
    assert first.rows() == all_rows([first, second])


def test_no_host_removes_what_another_needs(hosts):
    upkeep = {"table.datalake.auto-compaction": "true", "table.datalake.auto-expire-snapshot": "true"}
    upkeep |= {"snapshot.num-retained.min": "1", "snapshot.num-retained.max": "1"}
    idle, *busy = hosts
    idle.create(EVENTS, SHARED)
    idle.add(events(range(10)))
    idle.tier()

    def work(number):
        host = hosts[number]
        host.create(EVENTS, SHARED | upkeep | {"bucket.num": str(number + 2)})
        for turn in range(5):
            start = number * 1000 + turn * 20
            host.add(events(range(start, start + 20)))
            host.tier(f"DELETE FROM t WHERE id IN (3, {start - 5})")

    with ThreadPoolExecutor() as pool:
        list(pool.map(work, [1, 2]))
    rows = all_rows(hosts)
    assert idle.rows() == rows
    assert sorted(idle.rows_of_each_snapshot())[0] == 10
    assert idle.counts()["snapshots"] == 3
    assert idle.counts()["files"] <= 2 + 2 * (3 + 4)
    for host in busy:  # which removes files at once
        host.mount.sql("CALL sys.purge('t')")
    assert idle.rows() == rows
    idle.tier("DELETE FROM t WHERE id = 3")
    assert idle.rows() == all_rows(hosts)
    for id in (4, 1004, 2004):
        assert idle.ids("id", "==", id) == [id]


def test_each_row_arrives_once_through_kills_and_a_restart(hosts, seaweed):
    chance = random.Random(8)
    count = 0
    for host in hosts:
        host.create(EVENTS, SHARED | {"table.datalake.freshness": "1s"})
    for turn in range(12):
        for host in hosts:
            host.add(events(range(count, count + 10), f"day{turn // 5}"))
            host.mount.sh("sync t/_append")
            count += 10
        for host in hosts:
            host.mount.spawn("bucketfs", "sql", host.mount.path, "CALL sys.tier('t')")
        time.sleep(chance.uniform(0, 0.15))
        victim = chance.choice(hosts)
        victim.mount.kill()
        if turn == 8:
            seaweed.kill()
        victim.site.start(victim.mount)
        if turn == 9:
            seaweed.start()
    for host in hosts:
        wait_until(lambda: host.status()["lake.lag_rows"] == 0, "the lake to catch up")
    assert hosts[0].ids() == list(range(count))
