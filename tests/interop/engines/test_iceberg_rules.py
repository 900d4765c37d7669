"""Our commits under the rules of Iceberg's Java library, as a REST catalog and as a second writer."""

import shutil

import pytest
from interop.lake_client import comparable

ONE_SNAPSHOT = {"snapshot.num-retained.min": "1", "snapshot.num-retained.max": "1"}


def create(mount, options=None):
    lake = {"table.datalake.enabled": "true", "table.datalake.format": "iceberg"}
    pairs = ", ".join(f"'{name}' = '{value}'" for name, value in (lake | (options or {})).items())
    mount.sql(f"CREATE TABLE t (id INT, v INT) WITH ({pairs}); INSERT INTO t VALUES (0, 0)")


def check(mount, java, table, statements):
    mount.sql(f"{statements}; CALL sys.tier('t')")
    assert comparable(java.run("rows", table)) == comparable(mount.query("SELECT * FROM t"))


@pytest.fixture
def catalog(mount, iceberg_java):
    iceberg_java.run("drop", "t")
    shutil.rmtree(iceberg_java.warehouse, ignore_errors=True)
    mount.remount(f"warehouse={iceberg_java.warehouse},catalog={iceberg_java.url}")
    return iceberg_java


def test_columns_can_go_back_to_what_they_were(mount, catalog):
    create(mount)
    mount.sql("CALL sys.tier('t')")
    for change in "ADD COLUMN w INT", "DROP COLUMN w", "RENAME v TO u", "RENAME u TO v":
        check(mount, catalog, "t", f"ALTER TABLE t {change}; INSERT INTO t (id) VALUES (1)")


@pytest.mark.parametrize(
    "statement",
    ["CALL sys.purge('t')", "ALTER TABLE t SET ('table.datalake.auto-expire-snapshot' = 'true')"],
)
def test_many_snapshots_expire_at_once(mount, catalog, statement):
    create(mount, ONE_SNAPSHOT)
    for id in range(1, 4):
        check(mount, catalog, "t", f"INSERT INTO t VALUES ({id}, 0)")
    check(mount, catalog, "t", statement)
    assert catalog.run("count-snapshots", "t") == 1


def test_both_writers_follow_a_change_of_the_metadata_codec(mount, iceberg_java):
    folder = mount.store / "lake/default.db/t"
    create(mount)
    mount.sql("CALL sys.tier('t')")
    for codec in "gzip", "none":
        iceberg_java.run(f"set-property/write.metadata.compression-codec/{codec}", f"file://{folder}")
        check(mount, iceberg_java, f"file://{folder}", "INSERT INTO t VALUES (1, 1)")
    names = sorted(path.name.removesuffix(".metadata.json") for path in folder.glob("metadata/v*.json"))
    assert names == ["v1", "v2", "v3.gz", "v4.gz", "v5", "v6"]
