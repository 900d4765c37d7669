"""What is particular to Iceberg, judged by pyiceberg. test_lake.py has the rest."""

import gzip
import json
import math
import operator
import struct
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pytest

LONG = "é" * 200
# Our type: Iceberg's, and values in rising order.
TYPES = {
    "BOOLEAN": ("boolean", [False, True]),
    "TINYINT": ("int", [-128, 0, 127]),
    "SMALLINT": ("int", [-32768, 1, 32767]),
    "INT": ("int", [-(2**31), 34, 2**31 - 1]),
    "BIGINT": ("long", [-(2**63), 34, 2**63 - 1]),
    "FLOAT": ("float", [-1.5, 0.0, 2.0**100]),
    "DOUBLE": ("double", [-math.inf, 0.0, 0.1]),
    "DECIMAL(9,2)": ("decimal(9, 2)", [Decimal("-9999999.99"), Decimal("0.00"), Decimal("1.28")]),
    "DECIMAL(18,0)": ("decimal(18, 0)", [Decimal(-129), Decimal(10**18 - 1)]),
    "DECIMAL(38,0)": ("decimal(38, 0)", [Decimal(1 - 10**38), Decimal(1), Decimal(10**27)]),
    "STRING": ("string", ["../a b/%41?#=", "null", LONG + "a", LONG + "b", "\U0010ffff" * 40]),
    "VARCHAR(5)": ("string", ["a", "日本語"]),
    "BYTES": ("binary", [b"\0", b"\x7f\x80", b"\xff" * 100]),
    "DATE": ("date", [date(1, 1, 1), date(1969, 12, 31), date(9999, 12, 31)]),
    "TIME(0)": ("time", [time(0, 0, 0), time(23, 59, 59)]),
    "TIME(6)": ("time", [time(0, 0, 0, 1), time(23, 59, 59, 999999)]),
    "TIMESTAMP(3)": ("timestamp", [datetime(1969, 12, 31, 1, 2, 3, 4000), datetime(2026, 1, 1)]),
    "TIMESTAMP_LTZ(6)": (
        "timestamptz",
        [datetime(1900, 1, 1, tzinfo=timezone.utc), datetime(2026, 1, 1, 0, 0, 0, 1, timezone.utc)],
    ),
}
PARTITION_VALUES = {
    # pyiceberg 0.11 rounds an Avro double to a float.
    "DOUBLE": [-math.inf, 0.0, 0.25],
    # Short enough to name a folder of the mount, and too long for one of the lake.
    "STRING": ["", "../a b/%41?#=", "null", LONG[:30] + "a", LONG[:30] + "b"],
    "BYTES": [b"\0", b"\x7f\x80", b"\xff" * 30],
}
COMPARISONS = {"==": operator.eq, "<=": operator.le, ">": operator.gt}


@pytest.fixture
def lake_format():
    return "iceberg"


def numbered(values):
    return [{"id": id, "v": value} for id, value in enumerate(values)]


def check_filters(lake, column, values):
    """The row with id N holds values[N]."""
    filters = [("==", value) for value in values if value is not None]
    if not isinstance(values[0], bool):
        filters += [("<=", values[0]), (">", values[0])]
    for name, value in filters:
        ids = [id for id, v in enumerate(values) if v is not None and COMPARISONS[name](v, value)]
        assert lake.ids(column, name, value) == ids, f"{column} {name} {value!r}"
    assert lake.ids(column, "is null", None) == [id for id, v in enumerate(values) if v is None]


def test_every_type_has_its_values_and_its_bounds(lake):
    names = {f"c{number}": kind for number, kind in enumerate(TYPES)}
    lake.create(f"(id INT, {', '.join(f'{name} {kind}' for name, kind in names.items())})")
    columns = {name: (TYPES[kind][1] + [None] * 4)[:6] for name, kind in names.items()}
    rows = [{"id": id} | {name: columns[name][id] for name in names} for id in range(6)]
    for part in rows[:2], rows[2:5], rows[5:]:
        lake.add(part)
        lake.tier()
    fields = lake.metadata()["schemas"][0]["fields"]
    assert [field["type"] for field in fields[1:]] == [name for name, _ in TYPES.values()]
    assert lake.rows() == rows
    for name, values in columns.items():
        for value in filter(lambda value: value is not None, values):
            assert lake.ids(name, "==", value) == [values.index(value)], names[name]
        assert len(lake.files((name, "is not null", None))) == 1 + (values[2] is not None)
        if names[name] not in ("STRING", "BYTES"):  # whose greatest cannot be cut and stay so
            assert len(lake.files((name, "==", values[0]))) == 1, names[name]


@pytest.mark.parametrize("kind", TYPES)
def test_a_type_as_partition_key(lake, kind):
    values = PARTITION_VALUES.get(kind, TYPES[kind][1]) + [None]
    lake.create(f"(id INT, v {kind}) PARTITIONED BY (v)", {"deletion-vectors.enabled": "true"})
    lake.add(numbered(values) + [{"id": 100, "v": values[0]}])
    lake.tier()
    lake.tier("DELETE FROM t WHERE id = 100")
    assert lake.rows() == numbered(values)
    check_filters(lake, "v", values)
    assert len(lake.files(("v", "==", values[1]))) == 1


@pytest.mark.parametrize("kind", TYPES)
def test_a_type_as_bucket_key(lake, kind):
    """Iceberg hashes no boolean or float, so their files are in no buckets."""
    is_hashed = kind not in ("BOOLEAN", "FLOAT", "DOUBLE")
    values = TYPES[kind][1] + [None]
    options = {"bucket.num": "61", "bucket.key": "v"}
    lake.create(f"(id INT, v {kind})", options | ({} if is_hashed else {"bucket.function": "xxh3"}))
    lake.add(numbered(values))
    lake.tier()
    for id, value in enumerate(values[:-1]):
        assert lake.ids("v", "==", value) == [id]
    [nulls] = lake.files(("v", "is null", None))
    assert nulls["partition"] == ([None] if is_hashed else [])


def test_nan_is_counted_and_is_in_no_bound(lake):
    lake.create("(id INT, v DOUBLE)")
    for row in numbered([math.nan, 1.0, -0.0]):
        lake.add([row, row | {"id": 10 + row["id"], "v": None}])
        lake.tier()
    assert lake.ids("v", "is nan", None) == [0]
    assert len(lake.files(("v", "is nan", None))) == 1
    assert lake.ids("v", "==", 0.0) == [2]
    bounds = {(file["lower"].get(2), file["upper"].get(2)) for file in lake.files()}
    one, below, above = (struct.pack("<d", number) for number in (1, -0.0, 0.0))
    assert bounds == {(None, None), (one, one), (below, above)}


def test_json_is_a_string(lake):
    lake.create("(id INT, v JSON)")
    lake.add(numbered([{"a": [1, None]}]))
    lake.tier()
    assert lake.rows() == numbered(['{"a":[1,null]}'])


def test_odd_column_names(lake):
    lake.create(
        """(id INT, `1 é-x` STRING, `k/ey` INT, k_x2Fey_bucket_2 INT) PARTITIONED BY (`1 é-x`)""",
        {"bucket.num": "2", "bucket.key": "k/ey"},
    )
    lake.add({"id": id, "1 é-x": "ab"[id % 2], "k/ey": id, "k_x2Fey_bucket_2": 0} for id in range(8))
    lake.check()
    assert lake.ids("k/ey", "==", 5) == [5]
    assert lake.ids("1 é-x", "==", "b") == [1, 3, 5, 7]
    partition = lake.manifests()[0]["entries"][0]["data_file"]["partition"]
    assert list(partition) == ["_1_x20_xC3_xA9_x2Dx", "k_x2Fey_bucket_2_"]


def test_a_name_that_readers_would_cut_short_is_refused(lake):
    lake.mount.sql(
        """CREATE TABLE `a#b` (id INT)
           WITH ('table.datalake.enabled' = 'true', 'table.datalake.format' = 'iceberg')"""
    )
    assert "rename the table" in lake.mount.sql("CALL sys.tier('a#b')", succeeds=False)
    lake.mount.sql(
        "ALTER TABLE `a#b` SET ('table.datalake.enabled' = 'false'); ALTER TABLE `a#b` RENAME TO t"
    )
    lake.add([{"id": 1}])
    assert lake.check("ALTER TABLE t SET ('table.datalake.enabled' = 'true')") == [{"id": 1}]


def test_a_timestamp_is_the_same_in_any_zone(lake):
    lake.mount.remount(prefix=("env", "TZ=Asia/Tokyo"))
    lake.create("(id INT, v TIMESTAMP(3))")
    lake.add(numbered(["1970-01-02 00:00:00.123"]))
    lake.tier()
    assert lake.rows() == numbered([datetime(1970, 1, 2, 0, 0, 0, 123000)])
    [file] = lake.files()
    assert file["lower"][2] == file["upper"][2] == struct.pack("<q", 86400123000)


def test_rescaling_evolves_the_spec_and_keys_prune_under_both(lake):
    lake.create("(dt INT, id INT) PARTITIONED BY (dt)", {"bucket.num": "2", "bucket.key": "id"})
    lake.add({"dt": 1, "id": id} for id in range(50))
    lake.tier()
    lake.tier("ALTER TABLE t SET ('bucket.num' = '5')")
    lake.add({"dt": 2, "id": id} for id in range(50))
    lake.tier("ALTER TABLE t SET ('bucket.num' = '2')")
    metadata = lake.metadata()
    specs = [
        [(field["field-id"], field["transform"]) for field in spec["fields"]]
        for spec in metadata["partition-specs"]
    ]
    day = (1000, "identity")
    assert specs == [[day, (1001, "bucket[2]")], [day, (1002, "bucket[5]")]]
    assert lake.bucket_count() == 2
    assert len(lake.files()) == 7
    assert sorted(file["spec"] for file in lake.files(("id", "==", 34))) == [0, 1]


def test_widened_bounds_still_find_old_rows(lake):
    lake.create("(id INT, n INT, f FLOAT, d DECIMAL(5,2))", {"bucket.num": "3", "bucket.key": "id"})
    rows = [{"id": id, "n": id - 3, "f": id / 2, "d": Decimal(id - 3)} for id in range(6)]
    lake.add(rows)
    lake.tier()
    lake.tier("ALTER TABLE t MODIFY n BIGINT, f DOUBLE, d DECIMAL(20,2)")
    lake.tier()
    assert lake.counts()["snapshots"] == 2
    assert lake.rows() == rows
    check_filters(lake, "n", [row["n"] for row in rows])
    assert lake.ids("f", "<=", 0.5) == lake.ids("d", "<=", Decimal("-2.00")) == [0, 1]


def test_widened_keys_still_find_old_rows_and_null_ones(lake):
    options = {"bucket.num": "3", "bucket.key": "v", "deletion-vectors.enabled": "true"}
    lake.create("(id INT, v INT, day INT) PARTITIONED BY (day)", options)
    lake.add(row | {"day": 1} for row in numbered([None, 1, 2, 3] * 8))
    lake.tier()
    lake.check("ALTER TABLE t MODIFY v BIGINT, day BIGINT; DELETE FROM t WHERE id < 4")
    assert lake.ids("v", "is null", None) == list(range(4, 32, 4))
    assert lake.ids("v", "==", 2) == list(range(6, 32, 4))
    assert lake.ids("day", "==", 1) == list(range(4, 32))


def test_deletes_are_positions_that_apply_to_one_file_each(lake):
    lake.create("(id BIGINT, v INT, PRIMARY KEY (id) NOT ENFORCED)")
    for first in 0, 1000:
        lake.add({"id": id, "v": 0} for id in range(first, first + 1000))
        lake.tier()
    lake.check("DELETE FROM t WHERE id = 1")
    lake.check("UPDATE t SET v = 1 WHERE id = 2")
    assert sorted(file["deletes"] for file in lake.files()) == [[], [], [2]]
    metadata = lake.metadata()
    assert metadata["schemas"][0]["identifier-field-ids"] == [1]
    summaries = [snapshot["summary"] for snapshot in metadata["snapshots"]]
    operations = [summary["operation"] for summary in summaries]
    assert operations == ["append", "append", "delete", "overwrite"]
    totals = {key: value for key, value in summaries[-1].items() if key.startswith("total-")}
    sizes = [
        entry["data_file"]["file_size_in_bytes"]
        for manifest in lake.manifests()
        for entry in manifest["entries"]
        if entry["status"] != 2
    ]
    assert totals == {
        "total-data-files": "3",
        "total-records": "2001",
        "total-files-size": str(sum(sizes)),
        "total-delete-files": "1",
        "total-position-deletes": "2",
        "total-equality-deletes": "0",
    }


def test_merged_manifests_keep_their_entries_sequence_numbers(lake):
    lake.create("(id INT, v INT) PARTITIONED BY (v)")
    for row in numbered(range(12)):
        lake.add([row])
        lake.tier()
    manifests = lake.manifests()
    assert len(manifests) == 5
    [merged] = [manifest for manifest in manifests if manifest["existing_files_count"]]
    assert merged["min_sequence_number"] == 1
    assert sorted(entry["sequence_number"] for entry in merged["entries"]) == list(range(1, 9))
    assert lake.rows("v", "<=", 3) == numbered(range(4))


def test_a_tag_in_the_lake_outlasts_expiry_and_stops_a_purge(lake):
    lake.create(
        "(id INT, v INT)",
        {
            "deletion-vectors.enabled": "true",
            "table.datalake.auto-expire-snapshot": "true",
            "snapshot.num-retained.min": "1",
            "snapshot.num-retained.max": "1",
        },
    )
    lake.add(numbered([0, 1, 2]))
    lake.tier()
    lake.add_tag("audit")
    lake.check("DELETE FROM t WHERE id = 0")
    lake.check("DELETE FROM t WHERE id = 1")
    assert lake.counts()["snapshots"] == 2
    assert "'audit'" in lake.mount.sql("CALL sys.purge('t')", succeeds=False)
    assert lake.ids_at("audit") == [0, 1, 2]


def test_another_writers_rows_outlast_our_commits(lake):
    lake.create(
        "(id INT, v INT)",
        {
            "table.datalake.auto-compaction": "true",
            "table.datalake.auto-expire-snapshot": "true",
            "snapshot.num-retained.min": "1",
            "snapshot.num-retained.max": "1",
        },
    )
    rows = numbered(range(8))
    for ours, theirs in zip(rows[::2], rows[1::2]):
        lake.add([ours])
        lake.tier()
        lake.add_rows([theirs])
    lake.tier()
    assert lake.rows() == rows
    assert lake.counts()["snapshots"] == 1
    assert lake.counts()["files"] < len(rows)


def test_columns_that_the_table_has_had_before_keep_their_schema_id(lake):
    lake.create("(id INT, v INT)")
    lake.add(numbered([0]))
    lake.tier()
    for change in "ADD COLUMN w INT", "DROP COLUMN w", "RENAME v TO u", "RENAME u TO v":
        lake.check(f"ALTER TABLE t {change}")
    metadata = lake.metadata()
    assert (len(metadata["schemas"]), metadata["current-schema-id"]) == (3, 0)
    lake.check("ALTER TABLE t ADD COLUMN w INT")
    assert lake.metadata()["schemas"][-1]["fields"][-1]["id"] == 4


def test_another_engines_gzipped_version_is_built_on(lake):
    lake.create("(id INT, v INT)")
    lake.add(numbered([0]))
    lake.tier()
    theirs = lake.metadata()
    theirs["properties"]["write.metadata.compression-codec"] = "gzip"
    folder = lake.folder / "metadata"
    version = int((folder / "version-hint.text").read_text()) + 1
    (folder / "draft").write_bytes(gzip.compress(json.dumps(theirs).encode()))
    (folder / "draft").rename(folder / f"v{version}.gz.metadata.json")
    lake.tier("INSERT INTO t VALUES (1, 1)")
    assert not (folder / f"v{version}.metadata.json").exists()
    assert lake.ids_in_version(f"v{version + 1}.gz.metadata.json") == [0, 1]


def test_no_snapshot_or_file_goes_while_gc_is_disabled(lake):
    options = {"snapshot.num-retained.min": "1", "snapshot.num-retained.max": "1"}
    lake.create("(id INT, v INT)", options | {"deletion-vectors.enabled": "true"})
    lake.add(numbered([0, 1]))
    lake.tier()
    lake.set_property("gc.enabled", "false")
    lake.check("DELETE FROM t WHERE id = 0")
    # It looks like a file of a crashed round, but another branch of the catalog may have it.
    data = next(lake.folder.rglob("data-*.parquet"))
    parts = data.name.split("-")
    stray = data.with_name("-".join(parts[:3] + ["1"] + parts[4:]))
    stray.write_bytes(data.read_bytes())
    files = [*lake.folder.rglob("*.parquet"), *lake.folder.rglob("*.avro")]
    lake.mount.remount()
    lake.tier()
    error = lake.mount.sql("CALL sys.purge('t')", succeeds=False)
    assert "gc.enabled=false" in error and "auto-expire" not in error
    lake.control("ALTER TABLE t SET ('table.datalake.auto-expire-snapshot' = 'true')")
    error = lake.mount.sql("INSERT INTO t VALUES (2, 2); CALL sys.tier('t')", succeeds=False)
    assert "gc.enabled=false" in error and "set table.datalake.auto-expire-snapshot" in error
    lake.control("ALTER TABLE t RESET ('table.datalake.auto-expire-snapshot')")
    lake.mount.remount("lake.tiering.auto-expire-snapshot=true")
    error = lake.mount.sql("CALL sys.tier('t')", succeeds=False)
    assert "mount without lake.tiering.auto-expire-snapshot" in error and "table.datalake" not in error
    assert lake.ids() == [1, 2]
    assert lake.counts()["snapshots"] >= 3
    assert all(path.exists() for path in files)

    lake.set_property("gc.enabled", "true")
    lake.check("CALL sys.purge('t')")
    assert lake.counts()["snapshots"] == 1
    assert not stray.exists()
