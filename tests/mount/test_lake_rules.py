"""What a table with a lake may be, and may become."""

import errno

import pytest
from harness import append, buckets, column, refused

LAKE = "table.datalake."
HISTORY = LAKE + "historical-partition.enabled"


def options(lake=None, **others):
    """`lake` is the format to tier to. In the other names, __ stands for a dot."""
    pairs = {name.replace("__", "."): value for name, value in others.items()}
    if lake is not None:
        pairs |= {LAKE + "enabled": "true", LAKE + "format": lake}
    return "(" + ", ".join(f"'{name}' = '{value}'" for name, value in pairs.items()) + ")"


def function_of(mount, table="t"):
    return (mount / table / "_options/bucket.function").read_text().strip()


@pytest.mark.parametrize(
    "settings, expected",
    [
        (options("paimon", bucket__key="a"), "paimon"),
        (options("paimon", bucket__key="a,b"), "paimon"),
        (options("iceberg", bucket__key="a"), "iceberg"),
        (options("iceberg", bucket__key="a,b"), "xxh3"),
        (options("iceberg", bucket__key="b"), "xxh3"),
        (options("iceberg"), "xxh3"),
        (options("iceberg", bucket__key="a", bucket__function="xxh3"), "xxh3"),
        (options("iceberg", bucket__key="a", bucket__function="paimon"), "paimon"),
        (options(bucket__key="a", bucket__function="iceberg"), "iceberg"),
        (options(bucket__key="a", table__datalake__format="iceberg"), "xxh3"),
    ],
)
def test_a_new_table_gets_its_lakes_bucket_function(mount, settings, expected):
    mount.sql(f"CREATE TABLE t (a INT, b DOUBLE) WITH {settings}")
    assert function_of(mount) == expected


def test_the_function_places_rows_and_outlasts_the_lake(mount):
    settings = options("iceberg", bucket__key="a", bucket__num=16)
    mount.sql(f"CREATE TABLE t (a BIGINT) WITH {settings}; INSERT INTO t VALUES (34)")
    mount.sql(f"ALTER TABLE t SET ('{LAKE}enabled' = 'false')")
    mount.remount()
    mount.sql("INSERT INTO t VALUES (34)")
    assert column(buckets(mount / "t")[2017239379 % 16], "a") == [34, 34]  # Iceberg's own example
    assert "'bucket.function' = 'iceberg'" in mount.sql("SHOW CREATE TABLE t")
    assert "fixed" in mount.sql("ALTER TABLE t RESET ('bucket.function')", succeeds=False)


def test_a_lake_that_comes_later_leaves_the_function_and_says_so(mount):
    mount.sql(f"CREATE TABLE t (a INT PRIMARY KEY); ALTER TABLE t SET {options('paimon')}")
    assert function_of(mount) == "xxh3"
    assert "'bucket.function' = 'xxh3'" in mount.sql("SHOW CREATE TABLE t")


def test_a_drafts_function_follows_its_options_in_any_order(mount):
    mount.sh(f"mkdir t; echo true > t/_options/{LAKE}enabled; echo 'a INT, b INT' > t/_schema")
    for name, value, expected in [
        ("bucket.key", "a", "paimon"),
        (LAKE + "format", "iceberg", "iceberg"),
        ("bucket.key", "a,b", "xxh3"),
        ("bucket.key", "b", "iceberg"),
        (LAKE + "enabled", "false", "xxh3"),
        ("bucket.function", "paimon", "paimon"),
        (LAKE + "enabled", "true", "paimon"),
    ]:
        (mount / "t/_options" / name).write_text(value + "\n")
        assert function_of(mount) == expected, name
    append(mount / "t/_append", "1,2\n")
    with refused(errno.EINVAL):
        (mount / "t/_options/bucket.function").write_text("iceberg\n")


SHARED = {LAKE + "shared": "true"}
KEPT = {HISTORY: "true"}
BY_DAY = "(a INT, ts TIMESTAMP) PARTITIONED BY (day(ts))"


@pytest.mark.parametrize(
    "columns, settings, hint",
    [
        ("(a INT)", options(bucket__function="paimon"), "has none"),
        ("(a DOUBLE)", options(bucket__key="a", bucket__function="iceberg"), "cannot hash"),
        ("(_value_kind INT)", options("paimon"), "'_value_kind' is reserved in paimon"),
        ("(_KEY_a INT)", options("paimon"), "reserved"),
        ("(_deleted INT)", options("iceberg"), "'_deleted' is reserved in iceberg"),
        ("(ts DATE) PARTITIONED BY (day(ts) AS _pos)", options("iceberg"), "reserved"),
        (BY_DAY, options(**KEPT), LAKE + "enabled"),
        ("(a INT)", options("paimon", **KEPT), "partitioned by time"),
        ("(a STRING) PARTITIONED BY (a)", options("paimon", **KEPT), "partitioned by time"),
        ("(a INT)", options("paimon", **SHARED), "format to iceberg"),
        ("(a INT PRIMARY KEY)", options("iceberg", **SHARED), "append tables"),
        (BY_DAY, options("iceberg", **SHARED, **KEPT), "both"),
    ],
)
def test_a_table_that_its_lake_cannot_have_is_refused(mount, columns, settings, hint):
    assert hint in mount.sql(f"CREATE TABLE t {columns} WITH {settings}", succeeds=False)
    assert not (mount / "t").exists()


@pytest.mark.parametrize(
    "lake, change, hint",
    [
        ("paimon", f"SET ('{LAKE}format' = 'iceberg')", "while the lake is on"),
        ("iceberg", "RENAME TO u", "cannot be renamed"),
        ("paimon", "ADD COLUMN rowkind STRING", "reserved"),
        ("iceberg", "RENAME COLUMN a TO _file", "reserved"),
        ("iceberg", "MODIFY COLUMN a DOUBLE", "add a column of the new type"),
        ("iceberg", "MODIFY COLUMN d DECIMAL(12,4)", "from DECIMAL(9,2) to DECIMAL(12,4)"),
        ("paimon", "MODIFY COLUMN t TIME(6)", "paimon cannot read"),
    ],
)
def test_some_changes_wait_until_the_lake_is_off(mount, lake, change, hint):
    mount.sql(f"CREATE TABLE t (a INT, d DECIMAL(9,2), t TIME(3)) WITH {options(lake)}")
    assert hint in mount.sql(f"ALTER TABLE t {change}", succeeds=False)
    mount.sql(f"ALTER TABLE t SET ('{LAKE}enabled' = 'false'); ALTER TABLE t {change}")


@pytest.mark.parametrize("lake", ["paimon", "iceberg"])
def test_a_widening_that_the_lake_follows_is_allowed(mount, lake):
    mount.sql(
        f"""CREATE TABLE t (a INT, b TINYINT) WITH {options(lake)};
            ALTER TABLE t MODIFY COLUMN a BIGINT; ALTER TABLE t MODIFY COLUMN b SMALLINT"""
    )
    assert "b SMALLINT" in (mount / "t/_schema").read_text()


def test_the_historical_partition_holds_the_bucket_count_and_the_lake(mount):
    mount.sql(f"CREATE TABLE t {BY_DAY} WITH {options('paimon', **KEPT)}")
    for change in ["'bucket.num' = '4'", f"'{LAKE}enabled' = 'false'"]:
        assert HISTORY in mount.sql(f"ALTER TABLE t SET ({change})", succeeds=False)
    mount.sql(f"ALTER TABLE t RESET ('{HISTORY}'); ALTER TABLE t SET ('bucket.num' = '4')")


def test_paimon_takes_no_table_whose_name_its_readers_would_split(mount):
    assert "'$'" in mount.sql(f"CREATE TABLE `a$b` (a INT) WITH {options('paimon')}", succeeds=False)
    mount.sql("CREATE TABLE `a$b` (a INT); INSERT INTO `a$b` VALUES (1)")
    assert "'$'" in mount.sql(f"ALTER TABLE `a$b` SET {options('paimon')}", succeeds=False)
    mount.sql(f"ALTER TABLE `a$b` SET {options('iceberg')}; CALL sys.tier('a$b')")


@pytest.mark.parametrize("kind, value", [("DOUBLE", "NaN"), ("FLOAT", "-0.0")])
def test_a_key_that_paimon_would_confuse_with_another_never_reaches_it(mount, kind, value):
    mount.sql(f"CREATE TABLE t (k {kind} PRIMARY KEY, v INT) WITH {options(table__datalake__freshness='1h')}")
    append(mount / "t/_append", f"{value},1\n")
    mount.sql(f"ALTER TABLE t SET {options('paimon')}")
    assert f"{value} in the key column 'k'" in mount.sql("CALL sys.tier('t')", succeeds=False)
    assert not list(mount.store.glob("lake/**/*.parquet"))
    mount.sql("DELETE FROM t WHERE v = 1; CALL sys.tier('t')")

    insert = f"INSERT INTO t VALUES ('{value}', 2)"
    assert f"would take {value} for another" in mount.sql(insert, succeeds=False)
    with refused(errno.EINVAL):
        append(mount / "t/_append", f"0.0,3\n{value},4\n")
    mount.sql("CALL sys.tier('t')")
    assert column(mount / "t/_rows", "v") == [3]
