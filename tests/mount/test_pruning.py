"""A pruned read equals a full scan. SQLite judges each condition over the table's _rows."""

import collections
import json
import os
import random
import sqlite3

import pytest
from harness import append, rows

SEED = int(os.environ.get("BFS_SEED", 1))
VALUES = {
    "dt": [None, "", "a", "b", "c", "d"],
    "k": [None, *range(-3, 12)],
    "x": [None, 0.0, -0.0, 0.5, -2.0, 3.0, 1e15],
    "host": [None, "", "h1", "h2", "h10", "é", "H1", "z" * 200],
    "n": [None, *range(0, 400, 2)],
}
STEPS = {"partition", "bucket", "shard", "min/max", "bloom filter", "filter"}


def literal(chance, name):
    value = chance.choice(VALUES[name])
    if value is None:
        return "NULL"
    if isinstance(value, str):
        return f"'{value}'"
    return repr(value + chance.choice([1, 0.5, 0.0, 1000]) if chance.random() < 0.3 else value)


def term(chance):
    name = chance.choice(list(VALUES))
    is_text = name in ("dt", "host")
    one, two, three = (literal(chance, name) for _ in range(3))
    negation = chance.choice(["", "", "NOT "])
    operator = chance.choice(["<", "<=", ">", ">=", "<>", "="])
    pattern = chance.choice(["h%", "h_", "%1", "_", "zz%z", "a", "%"])
    return chance.choice(
        [
            f"{name} = {one}",
            f"{name} = {one}",
            f"k = {literal(chance, 'k')} AND x = {literal(chance, 'x')}",
            f"{name} {operator} {one}",
            f"{one} {operator} {name}",
            f"{name} {negation}IN ({one}, {two}, {three})",
            f"{name} {negation}BETWEEN {one} AND {two}",
            f"{name} IS {negation}NULL",
            f"{name} {negation}LIKE '{pattern}'" if is_text else f"{name} {operator} k",
            f"{name} || '1' {operator} host"
            if is_text
            else f"-{name} * 2 + n % 7 {operator} {one}",
        ]
    )


def condition(chance, depth=2):
    if depth == 0 or chance.random() < 0.35:
        return term(chance)
    joined = chance.choice([" AND ", " OR "]).join(condition(chance, depth - 1) for _ in range(2))
    return chance.choice(["(%s)", "(%s)", "NOT (%s)", "%s"]) % joined


def grow(mount, chance, key):
    """Writes to table t while its count and its sharding change, and replaces a load."""
    mount.sql(
        f"""CREATE TABLE t (dt STRING, id INT, k INT, x DOUBLE, host STRING, n BIGINT)
            PARTITIONED BY (dt) WITH ('bucket.key' = '{key}', 'bucket-append-ordered' = 'false',
            'shard_key' = 'host', 'file-index.bloom-filter.columns' = 'n,x,host')"""
    )
    algorithms = [None, "strict", "performance"] * 2
    chance.shuffle(algorithms)
    for step, algorithm in enumerate(algorithms):
        options = f"'bucket.num' = '{chance.randint(2, 7)}', 'enable_sharding' = "
        options += f"'true', 'shard_key_algo' = '{algorithm}'" if algorithm else "'false'"
        mount.sql(f"ALTER TABLE t SET ({options})")
        choices = VALUES | {"dt": VALUES["dt"][: step + 1]}
        text = "".join(
            json.dumps({"id": id} | {name: chance.choice(of) for name, of in choices.items()})
            + "\n"
            for id in range(step * 100, step * 100 + 100)
        )
        if step in (1, 4):
            (mount.scratch / "load.jsonl").write_text(text)
            mount.run("bucketfs", "load", mount / "t", "load.jsonl", "--replace")
        else:
            append(mount / "t/_append", text)
        if step < 4:
            mount.sql(f"CALL sys.{chance.choice(['flush', 'compact'])}('t')")


def model_of(everything):
    model = sqlite3.connect(":memory:")
    model.execute("PRAGMA case_sensitive_like = ON")
    model.execute("CREATE TABLE t (dt TEXT, id INT, k INT, x REAL, host TEXT, n INT)")
    model.executemany("INSERT INTO t VALUES (:dt, :id, :k, :x, :host, :n)", everything)
    return model


@pytest.mark.parametrize("key", ["k", "x", "k,x", "host"])
def test_a_pruned_read_equals_a_full_scan(mount, key):
    print("seed", SEED)
    chance = random.Random(f"{SEED} {key}")
    grow(mount, chance, key)
    everything = rows(mount / "t/_rows")
    assert len(everything) == 500
    model = model_of(everything)
    conditions = [condition(chance) for _ in range(100)] + ["k = 1 AND x = 0 AND host = 'h1'"]
    for text in conditions:
        name = text.replace("%", "%25")
        if len(name.encode()) <= 255:
            ids = {id for id, in model.execute(f"SELECT id FROM t WHERE {text}")}
            assert rows(mount / "t/_where" / name) == [
                row for row in everything if row["id"] in ids
            ], text

    queries = [f"SELECT {i} AS i, id FROM t WHERE {text};" for i, text in enumerate(conditions)]
    found = [(row["i"], row["id"]) for row in mount.query("".join(queries))]
    assert sorted(found) == sorted(row for query in queries for row in model.execute(query))

    skipped = collections.Counter()
    for row in mount.query("".join(f"EXPLAIN ANALYZE {query}" for query in queries)):
        skipped[row["step"]] += row["row_groups_skipped"]
    assert set(+skipped) == STEPS


def test_conditions_are_null_where_sql_says_so(mount):
    chance = random.Random(SEED)
    grow(mount, chance, "k")
    items = ", ".join(f"{condition(chance)} AS c{i}" for i in range(200))
    query = f"SELECT id, {items} FROM t"
    expected = model_of(rows(mount / "t/_rows")).execute(query).fetchall()
    assert [tuple(row.values()) for row in mount.query(query)] == expected
