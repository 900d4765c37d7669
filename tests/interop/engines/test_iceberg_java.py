"""Iceberg's Java library maintains the lake between rounds, in a folder and as its REST catalog."""

import shutil

import pytest
from harness import Mount
from interop import maintenance
from interop.lake_client import Lake, comparable
from interop.maintenance import APPENDS, KEYED, OPTIONS, events

both_kinds = pytest.mark.parametrize("columns", [APPENDS, KEYED], ids=["appends", "keyed"])


class JavaLake(Lake):
    """Java is the reader too."""

    def __init__(self, mount, java, has_catalog):
        super().__init__(mount, None, "iceberg")
        self.run = lambda command: java.run(command, "t" if has_catalog else f"file://{self.folder}")

    def rows(self, *where):
        return [row for row in comparable(self.run("rows")) if not where or row[where[0]] == where[2]]

    def compact(self):
        self.run("compact")

    def rewrite_manifests(self):
        self.run("rewrite-manifests")

    def expire(self):
        self.run("expire")
        self.run("remove-orphans")

    def snapshot(self):
        return self.run("snapshot")

    def roll_back(self, snapshot):
        self.run(f"roll-back/{snapshot}")


@pytest.fixture(params=["folder", "catalog"])
def lake(request, mount, iceberg_java):
    if request.param == "catalog":
        iceberg_java.run("drop", "t")
        shutil.rmtree(iceberg_java.warehouse, ignore_errors=True)
        mount.remount(f"warehouse={iceberg_java.warehouse},catalog={iceberg_java.url}")
    return JavaLake(mount, iceberg_java, request.param == "catalog")


@pytest.fixture
def second_mount(command, tmp_path):
    (tmp_path / "second").mkdir()
    with Mount(command, tmp_path / "second") as mount:
        yield mount


@both_kinds
def test_changes_stay_exact(lake, columns):
    maintenance.changes_stay_exact(lake, columns)


@both_kinds
def test_a_rollback_is_caught_up(lake, columns):
    maintenance.a_rollback_is_caught_up(lake, columns)


def test_expired_rows_survive(lake):
    maintenance.expired_rows_survive(lake)


@both_kinds
def test_rewritten_deletes_stay_applied(lake, columns):
    lake.create(columns, OPTIONS | {"table.datalake.auto-compaction": "true"})
    lake.add(events(range(60)))
    lake.tier()
    lake.check("DELETE FROM t WHERE id < 6")
    lake.run("rewrite-deletes")
    for id in range(60, 70):
        lake.add(events([id]))
        lake.tier()
    lake.check()
    assert len(lake.check("DELETE FROM t WHERE id < 9")) == 122


@pytest.mark.parametrize("lake", ["catalog"], indirect=True)
def test_a_shared_table_keeps_other_hosts_rows(lake, iceberg_java, second_mount):
    second_mount.start(f"warehouse={iceberg_java.warehouse},catalog={iceberg_java.url}")
    other = JavaLake(second_mount, iceberg_java, True)
    for host in lake, other:
        host.create(APPENDS, OPTIONS | {"table.datalake.shared": "true"})
        host.add(events(range(10)))
        host.tier()
    lake.compact()
    lake.expire()
    lake.tier("DELETE FROM t WHERE id < 4")
    other.tier("DELETE FROM t WHERE id IN (3, 4)")
    assert lake.rows() == comparable(events([0, 1, 2, 4]) + events(range(5, 10)) * 2)
