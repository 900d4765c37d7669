"""What is particular to Paimon, judged by both of its readers."""

import json
import math
import shutil
from datetime import date, datetime, time, timezone
from decimal import Decimal

import pytest
from interop.lake_client import comparable

BUCKETED = {"bucket.num": "2", "bucket.key": "id"}
DELETING = {"deletion-vectors.enabled": "true"}
EXPIRING = {
    "table.datalake.auto-expire-snapshot": "true",
    "snapshot.num-retained.min": "1",
    "snapshot.num-retained.max": "1",
}
BEFORE_1970 = datetime(1969, 12, 31, 23, 59, 59)
# Values in rising order.
TYPES = {
    "BOOLEAN": [False, True],
    "TINYINT": [-128, 0, 127],
    "SMALLINT": [-32768, 1, 32767],
    "INT": [-(2**31), 34, 2**31 - 1],
    "BIGINT": [-(2**63), 34, 2**63 - 1],
    "FLOAT": [-1.5, 0.0, 2.0**100],
    "DOUBLE": [-math.inf, 0.0, 0.1],
    "DECIMAL(9,2)": [Decimal("-9999999.99"), Decimal("0.00"), Decimal("1.28")],
    "DECIMAL(18,0)": [Decimal(-129), Decimal(10**18 - 1)],
    "DECIMAL(30,4)": [Decimal("-12345678901234567890.1234"), Decimal("0.0128")],
    "STRING": ["7 bytes", "8 bytes!", "é" * 30 + "a", "é" * 30 + "b"],
    "VARCHAR(5)": ["a", "日本語"],
    "BYTES": [b"\0", b"\x7f\x80", b"\xff" * 30],
    "DATE": [date(1, 1, 1), date(1969, 12, 31), date(9999, 12, 31)],
    "TIME(0)": [time(0, 0, 0), time(23, 59, 59)],
    "TIME(3)": [time(0, 0, 0, 1000), time(23, 59, 59, 999000)],
    "TIME(6)": ["00:00:00.000001", "23:59:59.999999"],
    "TIMESTAMP(0)": [BEFORE_1970, datetime(2026, 1, 1)],
    "TIMESTAMP(3)": [BEFORE_1970.replace(microsecond=4000), datetime(2026, 1, 1)],
    "TIMESTAMP(6)": [BEFORE_1970.replace(microsecond=123456), datetime(2026, 1, 1)],
    "TIMESTAMP_LTZ(3)": [datetime(year, 1, 1, 0, 0, 0, 1000, timezone.utc) for year in (1900, 2026)],
    "TIMESTAMP_LTZ(6)": [datetime(year, 1, 1, 0, 0, 0, 1, timezone.utc) for year in (1900, 2026)],
}
ODD_TEXTS = ["", " ", "a/b", "../..", "..", "a:b", "a_b", "50%", "%41", "a#b?", "a=b", "x" * 150]
WIDENINGS = [
    ("TINYINT", "SMALLINT"),
    ("TINYINT", "BIGINT"),
    ("SMALLINT", "INT"),
    ("INT", "BIGINT"),
    ("FLOAT", "DOUBLE"),
    ("DECIMAL(9,2)", "DECIMAL(12,2)"),
    ("DECIMAL(9,2)", "DECIMAL(30,2)"),
    ("DECIMAL(30,4)", "DECIMAL(38,4)"),
    ("VARCHAR(5)", "STRING"),
    ("TIMESTAMP(0)", "TIMESTAMP(3)"),
    ("TIMESTAMP(3)", "TIMESTAMP(6)"),
    ("TIMESTAMP_LTZ(3)", "TIMESTAMP_LTZ(6)"),
]
# With the function xxh3, the table's own rules let a bucket key widen.
KEY_ROLES = {
    "partition": (") PARTITIONED BY (n, v)", DELETING),
    "primary": (", PRIMARY KEY (n, v) NOT ENFORCED)", {"bucket.function": "xxh3"}),
    "bucket": (")", {"bucket.function": "xxh3", "bucket.num": "7", "bucket.key": "n,v"} | DELETING),
}


@pytest.fixture(params=["paimon", "pypaimon"])
def lake_format(request):
    return request.param


def numbered(values):
    return [{"id": id, "v": value} for id, value in enumerate(values)]


def check_filters(lake, column, values):
    """The row with id N holds values[N], and any NULLs come last."""
    present = [value for value in values if value is not None]
    for id, value in enumerate(present):
        assert lake.ids(column, "==", value) == [id], f"{column} == {value!r}"
    assert lake.ids(column, ">", present[0]) == list(range(1, len(present))), column
    assert lake.ids(column, "is null", None) == list(range(len(present), len(values))), column


def add_in_two_files(lake, kinds):
    """Returns the values of the columns, which are c0, c1 and so on."""
    lake.create(f"(id INT, {', '.join(f'c{n} {kind}' for n, kind in enumerate(kinds))})")
    columns = {f"c{n}": (TYPES[kind] + [None] * 3)[:5] for n, kind in enumerate(kinds)}
    for ids in range(2), range(2, 5):
        lake.add({"id": id} | {name: columns[name][id] for name in columns} for id in ids)
        lake.tier()
    return columns


def check_columns(lake, columns):
    rows = lake.rows()
    for name, values in columns.items():
        assert [row[name] for row in rows] == values
        check_filters(lake, name, values)


def test_a_rescale_reaches_the_lake_at_once_or_fails_whole(lake):
    lake.create("(dt STRING, id BIGINT) PARTITIONED BY (dt)", BUCKETED)
    lake.add({"dt": "a", "id": id} for id in range(20))
    lake.tier()
    lake.mount.sql("ALTER TABLE t SET ('bucket.num' = '3')")
    assert lake.bucket_count() == 3

    away = lake.folder.rename(lake.folder.with_name("away"))
    lake.folder.touch()
    lake.mount.sql("ALTER TABLE t SET ('bucket.num' = '4')", succeeds=False)
    lake.folder.unlink()
    away.rename(lake.folder)
    assert (lake.mount / "t/_options/bucket.num").read_text().strip() == "3"
    assert lake.bucket_count() == 3
    lake.add({"dt": "b", "id": id} for id in range(20))
    assert len(lake.check()) == 40


def test_keys_are_replaced_and_found_under_mixed_counts(lake):
    lake.create("(dt INT, id INT, v INT, PRIMARY KEY (dt, id) NOT ENFORCED) PARTITIONED BY (dt)")
    for count in 2, 7, 3:
        lake.mount.sql(f"ALTER TABLE t SET ('bucket.num' = '{count}')")
        lake.add({"dt": count, "id": id, "v": 0} for id in range(-10, 10))
        lake.check("UPDATE t SET v = v + 1 WHERE id < 0")
    assert len(lake.check("DELETE FROM t WHERE id = 1")) == 57
    assert [row["v"] for row in lake.rows("id", "==", -4)] == [3, 1, 2]


def test_every_type_is_read_back_and_found(lake):
    check_columns(lake, add_in_two_files(lake, TYPES))


def check_primary_key(lake, kind):
    values = TYPES[kind]
    lake.create(f"(id INT, v {kind}, PRIMARY KEY (v) NOT ENFORCED)", {"bucket.num": "2"})
    lake.add({"id": -1, "v": value} for value in values)
    lake.tier()
    lake.add(numbered(values)[1:])
    lake.tier("DELETE FROM t WHERE id = -1")
    assert lake.rows() == numbered(values)[1:]
    assert [lake.ids("v", "==", value) for value in values[:2]] == [[], [1]]


def check_partition_and_bucket_key(lake, kind):
    values = TYPES[kind] + [None]
    options = {"bucket.num": "61", "bucket.key": "k"} | DELETING
    lake.create(f"(id INT, v {kind}, k {kind}) PARTITIONED BY (v)", options)
    rows = [row | {"k": row["v"]} for row in numbered(values)]
    lake.add(rows + [rows[0] | {"id": 100}])
    lake.tier()
    lake.tier("DELETE FROM t WHERE id = 100")
    assert lake.rows() == rows
    check_filters(lake, "v", values)
    check_filters(lake, "k", values)


@pytest.mark.parametrize("check", [check_primary_key, check_partition_and_bucket_key])
def test_every_type_as_a_key(lake, check):
    """On one mount, which is the slowest part."""
    for kind in TYPES:
        print(kind)
        check(lake, kind)
        lake.control("DROP TABLE t")
        shutil.rmtree(lake.folder)


def test_readers_find_the_folder_of_any_text(lake):
    values = sorted(ODD_TEXTS + ["__DEFAULT_PARTITION__"]) + [None]
    lake.create("(id INT, v STRING) PARTITIONED BY (v)", DELETING)
    lake.add(numbered(values) + [{"id": 100, "v": value} for value in values])
    lake.tier()
    lake.tier("DELETE FROM t WHERE id = 100; CALL sys.purge('t')")
    assert lake.rows() == numbered(values)
    check_filters(lake, "v", values)
    assert len(list(lake.folder.glob("v=*/bucket-0/*.parquet"))) == len(values)


def test_nan_hides_no_row_from_a_filter(lake):
    lake.create("(id INT, v DOUBLE)")
    lake.add(numbered([math.nan, 1.0, -1.0]))
    lake.tier()
    assert lake.rows() == numbered(["NaN", 1.0, -1.0])
    assert lake.ids("v", "==", 1.0) == [1]
    assert lake.ids("v", "<", 0.0) == [2]


def test_widened_columns_are_read_and_found_in_old_files(lake):
    columns = add_in_two_files(lake, [old for old, _ in WIDENINGS])
    changes = ", ".join(f"{name} {new}" for name, (_, new) in zip(columns, WIDENINGS))
    lake.tier(f"ALTER TABLE t MODIFY {changes}")
    check_columns(lake, columns)


def test_a_widening_that_some_reader_cannot_follow_is_refused(lake):
    lake.create("(clock TIME(0), n INT, d DECIMAL(9,2))")
    for change in "clock TIME(3)", "clock TIME(6)", "n DOUBLE", "n DECIMAL(10,0)", "d DECIMAL(10,3)":
        assert "paimon cannot" in lake.mount.sql(f"ALTER TABLE t MODIFY {change}", succeeds=False)


@pytest.mark.parametrize("role", KEY_ROLES)
def test_a_key_widens_only_if_its_bytes_stay_the_same(lake, role):
    clause, options = KEY_ROLES[role]
    lake.create(f"(id INT, n INT, v DECIMAL(9,2){clause}", options)
    rows = [row | {"n": -1} for row in numbered(TYPES["DECIMAL(9,2)"])]
    lake.add(rows)
    lake.tier()
    for change in "n BIGINT", "v DECIMAL(19,2)":
        assert "paimon cannot" in lake.mount.sql(f"ALTER TABLE t MODIFY {change}", succeeds=False)
    lake.tier("ALTER TABLE t MODIFY v DECIMAL(18,2); UPDATE t SET id = 1 WHERE id = 1")
    assert lake.rows() == rows
    check_filters(lake, "v", TYPES["DECIMAL(9,2)"])

    lake.mount.sql(
        """ALTER TABLE t SET ('table.datalake.enabled' = 'false'); ALTER TABLE t MODIFY n BIGINT;
           ALTER TABLE t SET ('table.datalake.enabled' = 'true')"""
    )
    assert "move the lake table away" in lake.mount.sql("CALL sys.tier('t')", succeeds=False)
    assert lake.rows() == rows


@pytest.mark.parametrize("options", [{}, {"bucket.key": "k"}])
def test_a_renamed_key_still_replaces_and_deletes_old_rows(lake, options):
    columns = "(id INT, k STRING, v INT NOT NULL, PRIMARY KEY (id, k) NOT ENFORCED)"
    lake.create(columns, {"bucket.num": "3"} | options)
    lake.add({"id": id, "k": f"k{id}", "v": 0} for id in range(10))
    lake.tier()
    lake.check("ALTER TABLE t RENAME k TO name; UPDATE t SET v = 1 WHERE id < 5")
    assert len(lake.check("DELETE FROM t WHERE id = 7")) == 9
    assert lake.rows("name", "==", "k2") == [{"id": 2, "name": "k2", "v": 1}]


def test_manifests_are_merged_and_no_deleted_file_returns(lake):
    def round(id):
        deleted = id - 2 if id % 9 == 0 or id > 70 else -1
        return f"""INSERT INTO t VALUES ({id}, {id % 5}); DELETE FROM t WHERE id = {deleted};
                   CALL sys.tier('t');"""

    lake.create("(id INT, v INT) PARTITIONED BY (v)", DELETING)
    for first in 0, 35, 70:
        lake.mount.sql("".join(map(round, range(first, first + 35))))
        assert lake.rows() == comparable(lake.mount.query("SELECT * FROM t"))
        assert lake.counts()["manifests"] <= 31
    assert lake.counts()["snapshots"] == 105


@pytest.mark.parametrize("holder", ["tag/tag-audit", "consumer/consumer-audit"])
def test_a_tag_or_consumer_holds_its_files_and_is_named_by_purge(lake, holder):
    lake.create("(id INT, v STRING)", DELETING | EXPIRING)
    lake.add(numbered(["secret", "b", "c"]))
    lake.tier()
    held = list(lake.folder.glob("bucket-0/*")) + list(lake.folder.glob("manifest/*"))
    first = (lake.folder / "snapshot/snapshot-1").read_text()
    is_tag = holder.startswith("tag")
    (lake.folder / holder).parent.mkdir()
    (lake.folder / holder).write_text(first if is_tag else json.dumps({"nextSnapshot": 1}))
    lake.check("DELETE FROM t WHERE id = 0")
    lake.check("DELETE FROM t WHERE id = 1")
    assert lake.counts()["snapshots"] == (1 if is_tag else 3)
    assert holder in lake.mount.sql("CALL sys.purge('t')", succeeds=False)
    assert all(path.exists() for path in held)
    if is_tag:
        assert lake.ids_at("audit") == [0, 1, 2]

    (lake.folder / holder).unlink()
    assert len(lake.check("CALL sys.purge('t')")) == 1
    assert lake.paths_holding("secret") == []


def test_another_writers_commits_outlast_ours_and_hide_no_position(lake):
    lake.create("(id INT, v INT)", DELETING | EXPIRING)
    rows = numbered(range(6))
    for ours, theirs in zip(rows[::2], rows[1::2]):
        lake.add([ours])
        lake.tier()
        lake.add_rows([theirs])
    lake.mount.remount()
    lake.tier()
    assert lake.rows() == rows
    lake.tier("DELETE FROM t WHERE id = 0")
    assert lake.rows() == rows[1:]


@pytest.mark.parametrize("hint", ["1", "99", "nonsense"])
def test_a_wrong_hint_repeats_no_row_and_is_mended(lake, hint):
    lake.create("(id INT, v INT)")
    for row in numbered(range(3)):
        lake.add([row])
        lake.tier()
    lake.mount.stop()
    (lake.folder / "snapshot/LATEST").write_text(hint)
    lake.mount.start()
    lake.tier()
    assert (lake.folder / "snapshot/LATEST").read_text() == "3"
    lake.add([{"id": 3, "v": 3}])
    assert len(lake.check()) == 4


def test_a_primary_key_may_list_its_columns_in_any_order(lake):
    lake.create("(id BIGINT, name STRING, n INT, PRIMARY KEY (name, id) NOT ENFORCED)")
    for n in range(2):
        lake.add({"id": id, "name": f"name-of-{9 - id}", "n": n} for id in range(n, 10, n + 1))
        lake.tier()
    assert len(lake.check()) == 10


def test_a_streaming_reader_gets_each_new_row_once_whatever_else_its_round_does(lake):
    lake.create("(id INT, v INT) PARTITIONED BY (v)", DELETING)
    lake.check("INSERT INTO t VALUES (0, 0), (1, 0), (2, 0), (3, 0), (4, 1)")
    lake.check("DELETE FROM t WHERE id = 0; INSERT INTO t VALUES (5, 0)")
    lake.check("ALTER TABLE t DROP PARTITION (v = 1); INSERT INTO t VALUES (6, 1)")
    lake.check("DELETE FROM t WHERE id = 1")
    lake.check("UPDATE t SET id = 7 WHERE id = 2")
    assert lake.streamed_ids() == [[0, 1, 2, 3, 4], [5], [6], [], [7]]
    assert lake.ids() == [3, 5, 6, 7]


def test_a_sweep_spares_the_rows_that_an_append_snapshot_copied(lake):
    lake.create("(id INT, v INT)", DELETING)
    lake.check("INSERT INTO t VALUES (0, 0), (1, 1)")
    lake.check("UPDATE t SET v = 2 WHERE id = 0")
    stray = lake.folder / "manifest/.stray.tmp"
    lake.mount.stop()
    stray.touch()
    lake.mount.start()
    assert len(lake.check()) == 2
    assert not stray.exists()


@pytest.mark.parametrize("reads_overwrites", [False, True])
def test_upserts_are_streamed_from_the_round_that_drops_a_partition(lake, reads_overwrites):
    lake.create("(id INT, v INT, PRIMARY KEY (id, v) NOT ENFORCED) PARTITIONED BY (v)")
    lake.check("INSERT INTO t VALUES (0, 0), (1, 1)")
    lake.set_option("streaming-read-overwrite", str(reads_overwrites).lower())
    lake.check("ALTER TABLE t DROP PARTITION (v = 1); INSERT INTO t VALUES (2, 0)")
    if reads_overwrites:
        assert json.loads((lake.folder / "snapshot/snapshot-2").read_text())["commitKind"] == "OVERWRITE"
    else:
        assert lake.streamed_ids() == [[0, 1], [2]]


def test_a_changelog_producer_stops_tiering_until_it_is_undone(lake):
    lake.create("(id INT, v INT, PRIMARY KEY (id) NOT ENFORCED)")
    lake.check("INSERT INTO t VALUES (0, 0)")
    lake.set_option("changelog-producer", "input")
    error = lake.mount.sql("INSERT INTO t VALUES (1, 1); CALL sys.tier('t')", succeeds=False)
    assert "changelog-producer to 'input'" in error
    assert lake.ids() == [0]
    lake.set_option("changelog-producer", "none")
    assert len(lake.check()) == 2
