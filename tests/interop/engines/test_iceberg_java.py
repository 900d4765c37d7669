"""Iceberg's Java library maintains the lake between rounds, as its REST catalog."""

from interop.lake_client import Lake


def test_appends_go_on_after_maintenance(mount, iceberg_java):
    mount.remount(f"warehouse={iceberg_java.warehouse},catalog={iceberg_java.url}")
    lake = Lake(mount, None, "iceberg")
    lake.create("(id BIGINT)", {"deletion-vectors.enabled": "true"})
    lake.add({"id": id} for id in range(9))
    lake.tier()
    lake.tier("DELETE FROM t WHERE id = 0")
    for command in "rewrite-deletes", "compact", "rewrite-manifests", "expire", "remove-orphans":
        iceberg_java.run(command, "t")
    lake.add([{"id": 9}])
    lake.tier()
    assert sorted(row["id"] for row in iceberg_java.run("rows", "t")) == list(range(1, 10))
