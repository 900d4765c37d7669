"""load --replace ends with the file's rows in the table once, whatever happened to the last ones."""

import os

import pytest
from harness import append, column, status

SHAPES = {
    "append": ("", ""),
    "keyed": (", PRIMARY KEY (dt, id)", ""),
    "sorted": ("", ", 'sort_keys' = 'v'"),
    "sharded": ("", ", 'shard_key' = 'v', 'shard_key_algo' = 'strict', 'enable_sharding' = 'true'"),
}


def create(mount, key="", options=""):
    mount.sql(
        f"""CREATE TABLE t (dt STRING, id INT, v STRING{key}) PARTITIONED BY (dt)
            WITH ('bucket.num' = '3', 'deletion-vectors.enabled' = 'true'{options})"""
    )
    return mount / "t"


@pytest.fixture(params=SHAPES)
def table(mount, request):
    return create(mount, *SHAPES[request.param])


def text(ids):
    return "dt,id,v\n" + "".join(f"{'ab'[id % 2]},{id},v{-id % 5}\n" for id in ids)


def load(mount, ids, name="export", mode="replace"):
    (mount / "t/_load/.u").write_text(text(ids))
    (outcome,) = mount.query(f"CALL sys.commit_load('t', '.u', '{name}', '{mode}')")
    return outcome


def ids(table):
    return sorted(column(table / "_rows", "id"))


def roll_back(mount, seq):
    mount.sql(f"CALL sys.rollback_to('t', '{seq}')")


def test_rows_that_are_gone_are_reported_and_loaded_anew(mount, table):
    load(mount, range(10))
    assert load(mount, range(10))["status"] == "repeated"
    for loss, missing in [("DELETE FROM t WHERE id = 3", 1), ("ALTER TABLE t DROP PARTITION (dt = 'a')", 5)]:
        mount.sql(loss)
        outcome = load(mount, range(10), mode="once")
        assert (outcome["status"], outcome["missing_rows"]) == ("repeated", missing)
        assert load(mount, range(10))["replaced_rows"] == 10 - missing
        assert ids(table) == list(range(10))


def test_a_rollback_takes_names_back_with_their_rows(mount, table):
    empty = status(table)["seq"]
    load(mount, range(20))
    append(table / "_append", text(range(50, 55)))
    load(mount, range(30, 40), "other")
    mount.sql("CALL sys.compact('t')")
    good, size = status(table)["seq"], (table / "_load/export").stat().st_size
    load(mount, [0])
    load(mount, [60], "later")
    bad = status(table)["seq"]

    roll_back(mount, empty)
    assert os.listdir(table / "_load") == []
    roll_back(mount, bad)
    assert sorted(os.listdir(table / "_load")) == ["export", "later", "other"]
    roll_back(mount, good)
    mount.remount()
    assert sorted(os.listdir(table / "_load")) == ["export", "other"]
    assert (table / "_load/export").stat().st_size == size
    assert load(mount, range(20))["status"] == "repeated"

    restored = status(table)["seq"]
    mount.sql("DELETE FROM t WHERE id >= 0; CALL sys.compact('t')")
    roll_back(mount, restored)
    assert load(mount, range(21))["replaced_rows"] == 20
    assert load(mount, [], "other")["replaced_rows"] == 10
    assert load(mount, [60], "later", "once")["status"] == "loaded"
    assert ids(table) == [*range(21), *range(50, 55), 60]


def test_the_command_and_a_rename_say_that_rows_are_gone(mount):
    table = create(mount)
    load(mount, range(4))
    mount.sql("DELETE FROM t WHERE id < 3")
    words = ["bucketfs", "load", table, "--name", "export"]
    assert "3 of its rows have" in mount.run(*words, stdin=text(range(4)))
    (table / "_load/.u").write_text(text(range(4)))
    (table / "_load/.u").rename(table / "_load/export")
    assert "3 of its rows have" in mount.errors("t")[-1] and ids(table) == [3]


def test_a_key_that_a_file_has_twice_is_not_missing(mount):
    create(mount, *SHAPES["keyed"])
    load(mount, [1, 2, 1, 1])
    outcome = load(mount, [1, 2, 1, 1])
    assert (outcome["status"], outcome["missing_rows"]) == ("repeated", 0)


@pytest.mark.parametrize(
    "engine", ["'aggregation'", "'first_row'", "'versioned', 'table.merge-engine.versioned.ver-column' = 'n'"]
)
def test_replacing_is_refused_under_a_merge_engine(mount, engine):
    mount.sql(f"CREATE TABLE t (id INT, n INT, PRIMARY KEY (id)) WITH ('table.merge-engine' = {engine})")
    words = ["bucketfs", "load", mount / "t", "--name", "export", "--replace"]
    mount.run(*words, stdin="1,5\n")
    assert "table.merge-engine" in mount.run(*words, stdin="1,7\n", succeeds=False)
    assert column(mount / "t/_rows", "n") == [5]


def test_rows_that_clustering_has_mixed_go_back_to_their_own_loads(mount):
    mount.sql(
        """CREATE TABLE t (dt STRING, id INT, v STRING) WITH ('bucket.num' = '-1',
           'deletion-vectors.enabled' = 'true', 'clustering.columns' = 'id',
           'clustering.incremental' = 'true')"""
    )
    table = mount / "t"
    load(mount, range(0, 20, 2), "even")
    load(mount, range(1, 20, 2), "odd")
    mount.sql("CALL sys.compact('t')")
    assert column(table / "_rows", "id") == list(range(20))
    good = status(table)["seq"]
    mount.sql("DELETE FROM t WHERE id < 15")
    roll_back(mount, good)
    load(mount, [], "even")
    assert ids(table) == list(range(1, 20, 2))
