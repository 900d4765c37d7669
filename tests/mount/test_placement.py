"""Shards, sort keys, unbucketed tables and other systems' spellings."""

import datetime
import errno
import json
import random
import zlib

import pytest
from harness import append, column, refused, rows, status

SHARDED = {"shard_key": "region", "shard_key_algo": "performance", "enable_sharding": True}


@pytest.fixture
def table(mount):
    mount.sql("CREATE TABLE t (ts TIMESTAMP(0), region STRING, customer INT, locale STRING)")
    return mount / "t"


def change(table, **settings):
    with open(table / "_settings.json", "wb", buffering=0) as file:
        file.write(json.dumps({"name": table.name, "settings": settings}, indent=3).encode())


def settings(table):
    return json.loads((table / "_settings.json").read_text())["settings"]


def files(folder):
    return {path.name: column(path, "customer") for path in folder.glob("bucket-*")}


def write(table, region, customer, days=-1):
    time = datetime.datetime.now(datetime.timezone.utc) + datetime.timedelta(days=days)
    append(table / "_append", f"{time:%FT%T},{region},{customer},en\n")


def test_unset_settings_are_null_and_may_be_written_so(table):
    given = dict.fromkeys(SHARDED) | dict(sort_keys=[], max_future_days=0, expected_tb_per_day=1)
    change(table, **given)
    assert {key: settings(table)[key] for key in given} == given
    assert settings(table)["legacy_sharding"] is None
    before = settings(table)
    change(table, **before)
    assert settings(table) == before


def test_max_future_days_is_zero_a_number_or_null(table):
    for days, allowed, too_far in [(0, -0.001, 0.01), (14, 13.99, 14.01)]:
        change(table, max_future_days=days)
        write(table, "eu", 1, allowed)
        with refused(errno.EINVAL):
            write(table, "eu", 2, too_far)
    change(table, max_future_days=None)
    write(table, "eu", 3, 9999)
    assert column(table / "_rows", "customer") == [1, 1, 3]


def test_sort_keys_order_each_later_write_and_no_earlier_one(table):
    append(table / "_append", ",x,9,en\n,x,8,en\n")
    change(table, sort_keys=["customer", "locale"])
    append(table / "_append", ",x,2,fr\n,x,10,de\n,x,2,de\n")
    append(table / "_append", ",x,1,en\n")
    found = [(row["customer"], row["locale"]) for row in rows(table / "bucket-0")]
    assert found == [(9, "en"), (8, "en"), (2, "de"), (2, "fr"), (10, "de"), (1, "en")]


def test_ties_are_sorted_by_the_columns_with_fewest_values_first(table):
    change(table, sort_keys=["region"])
    append(table / "_append", ",x,1,fr\n,x,4,de\n,x,3,fr\n,x,2,de\n")
    assert column(table / "bucket-0", "customer") == [2, 4, 1, 3]


def test_sharding_can_be_switched_disabled_and_enabled_again(mount, table):
    steps = [
        SHARDED,
        {"shard_key_algo": "strict"},
        {"enable_sharding": False},
        {"enable_sharding": True},
    ]
    write(table, "eu", 0)
    for number, step in enumerate(steps, 1):
        change(table, **step)
        write(table, "eu", number)
    crc = zlib.crc32(b"eu")
    expected = {
        "bucket-0": [0, 3],
        f"bucket-0.shard-{crc % 7}": [1],
        f"bucket-0.shard-{crc:08x}": [2, 4],
    }
    assert files(table) == expected
    mount.kill()
    mount.start()
    mount.sql("CALL sys.compact('t')")
    assert files(table) == expected


def test_performance_makes_seven_files(table):
    change(table, **SHARDED)
    append(table / "_append", "".join(f",r{n},{n},en\n" for n in range(300)))
    assert files(table) == {
        f"bucket-0.shard-{shard}": [n for n in range(300) if zlib.crc32(b"r%d" % n) % 7 == shard]
        for shard in range(7)
    } | {"bucket-0": []}
    assert "warning" not in status(table)


@pytest.mark.parametrize(
    "first, then, word",
    [
        ({}, {"enable_sharding": True}, "shard_key"),
        ({"shard_key": "region"}, {"enable_sharding": True}, "shard_key_algo"),
        ({}, {"shard_key": "customer"}, "string"),
        ({}, {"shard_key_algo": "fast"}, "strict or performance"),
        ({}, {"legacy_sharding": True}, "read-only"),
        (SHARDED, {"shard_key": "locale"}, "cannot be changed"),
        (SHARDED, {"shard_key": None, "enable_sharding": False}, "cleared"),
        (SHARDED, {"shard_key_algo": None, "enable_sharding": False}, "cleared"),
    ],
)
def test_a_refused_change_of_sharding_changes_nothing(mount, table, first, then, word):
    change(table, **first)
    before = settings(table)
    with refused(errno.EINVAL):
        change(table, sort_keys=["locale"], **then)
    assert word in mount.errors("t")[-1]
    assert settings(table) == before


def test_thousands_of_strict_shards_fit_a_small_budget_and_earn_a_warning(mount, table):
    budget = 16 << 20
    mount.remount("memory=16M")
    change(table, **SHARDED | {"shard_key_algo": "strict"})
    padding = random.Random(4).randbytes(200).hex()
    for turn in range(20):
        append(table / "_append", "".join(f",r{n},{turn},{padding}\n" for n in range(3000)))
        assert status(table)["unflushed.bytes"] <= budget
    assert status(table)["shards"] == 3000
    assert "fragmentation" in status(table)["warning"]
    mount.remount("memory=16M")
    assert status(table)["rows"] == 60000
    for n in range(0, 3000, 271):
        shard = table / f"bucket-0.shard-{zlib.crc32(b'r%d' % n):08x}"
        assert column(shard, "customer") == list(range(20))


def test_paimons_spellings_and_its_order_promise(mount):
    mount.sql("CREATE TABLE t (id INT, s STRING) TBLPROPERTIES ('bucket'='4', 'bucket-key'='id')")
    table = mount / "t"
    assert (settings(table)["bucket.num"], len(list(table.glob("bucket-*")))) == (4, 4)
    assert (table / "_options/bucket.key").read_text() == "id\n"
    for reordering in [{"sort_keys": ["s"]}, SHARDED | {"shard_key": "s"}]:
        with refused(errno.EINVAL):
            change(table, **reordering)
        assert "bucket-append-ordered" in mount.errors("t")[-1]
    change(table, **{"bucket-append-ordered": False, "sort_keys": ["s"]})
    with refused(errno.EINVAL):
        change(table, **{"bucket-append-ordered": True})


def test_an_unbucketed_table_has_one_file_for_life(mount):
    create = "CREATE TABLE {} (dt STRING, customer INT) PARTITIONED BY (dt) WITH ({})".format
    mount.sql(create("t", "'bucket' = '-1'"))
    mount.sh("for n in 1 2 3 4; do echo x,$n >> t/_append & done; wait")
    ((name, customers),) = files(mount / "t/dt=x").items()
    assert (name, sorted(customers)) == ("bucket-0", [1, 2, 3, 4])
    assert "-1" in mount.sql("ALTER TABLE t SET ('bucket' = '2')", succeeds=False)
    keyed = create("u", "'bucket' = '-1', 'bucket-key' = 'customer'")
    assert "unbucketed" in mount.sql(keyed, succeeds=False)
    mount.sql(create("u", "'bucket' = '2'"))
    assert "-1" in mount.sql("ALTER TABLE u SET ('bucket' = '-1')", succeeds=False)
