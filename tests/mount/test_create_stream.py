"""Timeplus's spelling of CREATE TABLE."""

import errno

import pytest
from harness import append, buckets, refused, rows, writer

COLUMNS = """CREATE STREAM device_utils(
    location string,
    device string,
    cpu float32
)"""


def option(table, name):
    return (table / "_options" / name).read_text().strip()


@pytest.mark.parametrize(
    "ending, count, key",
    [
        (";", "1", ""),
        (" SETTINGS shards=3;", "3", ""),
        (
            " \nSETTINGS shards=3, sharding_expr='weak_hash32((location, device))';",
            "3",
            "location,device",
        ),
        ("\nSETTINGS shards=2\n, sharding_expr='weak_hash32(device)'\n;", "2", "device"),
        ("\nSETTINGS sharding_expr='device, location';", "1", "device,location"),
        ("\nPRIMARY KEY device\nSETTINGS shards=4;", "4", "device"),
        ("\nPRIMARY KEY (location, device);", "1", "location,device"),
    ],
)
def test_a_stream_is_created_line_by_line(mount, ending, count, key):
    with writer(mount / "_ctl") as control:
        for line in (COLUMNS + ending + "\n").splitlines(keepends=True):
            control.write(line.encode())
        table = mount / "device_utils"
        assert (option(table, "bucket.num"), option(table, "bucket.key")) == (count, key)


def test_equal_keys_meet_in_one_shard(mount):
    mount.sql(COLUMNS + "SETTINGS shards=3, sharding_expr='weak_hash32((location, device))'")
    mount.remount()
    table = mount / "device_utils"
    append(table / "_append", "".join(f"l{n % 5},d{n % 7},{n}\n" for n in range(350)))
    keys = [{(row["location"], row["device"]) for row in rows(path)} for path in buckets(table)]
    assert len(keys) == 3 and all(keys) and sum(map(len, keys)) == 35


@pytest.mark.parametrize(
    "expression",
    ["rand()", "city_hash64(device)", "weak_hash32(lower(device))", "weak_hash32(cpu) % 2"],
)
def test_any_other_sharding_expression_is_refused_by_name(mount, expression):
    with refused(errno.ENOTSUP):
        append(mount / "_ctl", f"{COLUMNS} SETTINGS sharding_expr='{expression}';")
    assert expression in mount.errors()[-1]
    assert not (mount / "device_utils").exists()


def test_a_column_may_look_like_an_expression(mount):
    mount.sql("CREATE STREAM s (a int, `(a)` int) SETTINGS sharding_expr='(a)'")
    assert option(mount / "s", "bucket.key") == "(a)"


def test_streams_are_listed_and_dropped(mount):
    mount.sql("CREATE STREAM s (a int); CREATE STREAM IF NOT EXISTS s (b int)")
    assert mount.query("SHOW STREAMS") == [{"table_name": "s"}]
    assert mount.query("SHOW CREATE STREAM s") == mount.query("SHOW CREATE TABLE s")
    assert mount.query("DROP STREAM s; DROP STREAM IF EXISTS s; SHOW STREAMS") == []
