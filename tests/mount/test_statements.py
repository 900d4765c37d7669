"""Statements that change rows, columns and history. SQLite says what the rows should be."""

import random
import sqlite3
from collections import Counter

import pytest

from harness import append, rows, writer

COLUMNS = "p STRING, id INT, n BIGINT, s STRING"
DELETABLE = "'deletion-vectors.enabled' = 'true'"
TABLES = {
    "append": f"({COLUMNS}) WITH ({DELETABLE}, 'bucket.num' = '3')",
    "hashed": f"({COLUMNS}) PARTITIONED BY (p) WITH ({DELETABLE}, 'bucket' = '3', 'bucket-key' = 'id')",
    "keyed": f"({COLUMNS}, PRIMARY KEY (p, id)) PARTITIONED BY (p) WITH ('bucket.num' = '3')",
}


def table(mount, name="t"):
    return Counter(tuple(row.values()) for row in mount.query(f"SELECT * FROM {name}"))


def said(mount, statement):
    return mount.sh('bucketfs sql "$MNT" 2>&1', stdin=statement).strip()


class Model:
    """Makes random statements, and runs them on SQLite. Each returns its text and its message."""

    def __init__(self, seed, keyed):
        self.random = random.Random(seed)
        self.keyed = keyed
        self.database = sqlite3.connect(":memory:")
        key = ", PRIMARY KEY (p, id) ON CONFLICT REPLACE" if keyed else ""
        self.run(f"CREATE TABLE t (p TEXT, id INT, n INT, s TEXT{key})")

    def run(self, statement, values=()):
        return self.database.execute(statement, values)

    def row(self, p, id):
        n = self.random.choice(["NULL", *range(-5, 20)])
        s = self.random.choice(["NULL", "''", "'ash'", "'it''s'", "'é,'"])
        return f"('{p}', {id}, {n}, {s})"

    def values(self):
        keys = self.random.sample([(p, id) for p in "ab" for id in range(15)], 12)
        return ", ".join(self.row(*key) for key in keys)

    def condition(self, name):
        def test():
            k = self.random.randrange(15)
            tests = [f"id = {k}", f"n > {k}", "s IS NULL", "p = 'a'", "s LIKE 'a%'", "id % 3 = 1"]
            return f"{name}.{self.random.choice(tests)}"

        return self.random.choice(
            [test(), f"({test()} OR {test()})", f"NOT ({test()} OR {test()})"]
        )

    def assignments(self, name):
        choices = {"n": f"{name}.n + t.id", "s": f"{name}.s || 'x'"}
        if not self.keyed:
            choices |= {"p": "'b'", "id": f"14 - {name}.id"}
        return dict(self.random.sample(sorted(choices.items()), self.random.randint(1, 2)))

    def plain(self, statement, verb):
        count = self.run(statement).rowcount
        return statement, f"{count} row{'s' * (count != 1)} {verb}"

    def insert(self):
        return self.plain(f"INSERT INTO t VALUES {self.values()}", "inserted")

    def delete(self):
        return self.plain(f"DELETE FROM t WHERE {self.condition('t')}", "deleted")

    def update(self):
        sets = ", ".join(f"{name} = {value}" for name, value in self.assignments("t").items())
        return self.plain(f"UPDATE t SET {sets} WHERE {self.condition('t')}", "updated")

    def merge(self):
        """SQLite has no MERGE, so its join says what happens to each row."""
        values = self.values()
        self.run("DROP TABLE IF EXISTS u")
        self.run("CREATE TABLE u (p TEXT, id INT, n INT, s TEXT)")
        self.run(f"INSERT INTO u VALUES {values}")
        on = "t.p = u.p AND u.id = t.id"
        on += self.random.choice(["", f" AND {self.condition('t')}", f" AND {self.condition('u')}"])
        dies, changes, is_born = self.condition("u"), self.condition("t"), self.condition("u")
        sets = self.assignments("u")
        new = ", ".join(sets.get(name, f"t.{name}") for name in ("p", "id", "n", "s"))
        pairs = self.run(f"SELECT t.rowid, {dies}, {changes}, {new} FROM t JOIN u ON {on}")
        pairs = [pair for pair in pairs if pair[1] or pair[2]]
        updated = [pair[3:] for pair in pairs if not pair[1]]
        born = f"SELECT * FROM u WHERE {is_born} AND NOT EXISTS (SELECT 1 FROM t WHERE {on})"
        born = self.run(born).fetchall()
        self.database.executemany("DELETE FROM t WHERE rowid = ?", [pair[:1] for pair in pairs])
        self.database.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", updated + born)
        sets = ", ".join(f"{name} = {value}" for name, value in sets.items())
        return (
            f"""DROP TABLE IF EXISTS u; CREATE TABLE u ({COLUMNS}); INSERT INTO u VALUES {values};
            MERGE INTO t USING u ON {on} WHEN MATCHED AND {dies} THEN DELETE
            WHEN MATCHED AND {changes} THEN UPDATE SET {sets}
            WHEN NOT MATCHED AND {is_born} THEN INSERT *""",
            f": {len(born)} inserted, {len(updated)} updated, {len(pairs) - len(updated)} deleted",
        )


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", TABLES)
def test_random_changes_agree_with_sqlite(mount, kind, seed):
    model = Model(seed, kind == "keyed")
    mount.sql(f"CREATE TABLE t {TABLES[kind]}")
    for step in range(30):
        make = model.random.choice([model.insert, model.delete, model.update, model.merge])
        statement, message = make() if step else model.insert()
        assert said(mount, statement).endswith(message), statement
        if step % 10 == 4:
            mount.sql("CALL sys.compact('t')")
        if step % 10 == 9:
            mount.kill()
            mount.start()
        assert table(mount) == Counter(model.run("SELECT * FROM t")), statement


@pytest.fixture
def trees(mount):
    mount.sql(
        f"""CREATE TABLE t (id INT NOT NULL, name STRING) WITH ({DELETABLE});
        INSERT INTO t VALUES (1, 'ash'), (2, 'elm'), (3, 'oak');
        CREATE TABLE u (id BIGINT, name STRING);
        INSERT INTO u VALUES (3, 'yew'), (3, 'fir'), (4, 'bay')"""
    )
    return Counter([(1, "ash"), (2, "elm"), (3, "oak")])


@pytest.mark.parametrize(
    "statement, cause",
    [
        ("UPDATE t SET id = 6 / (3 - id)", "zero"),
        ("UPDATE t SET id = id * 1000000000", "column 'id'"),
        ("UPDATE t SET id = NULL", "NULL"),
        ("UPDATE t SET id = 1, id = 2", "twice"),
        ("DELETE FROM u", "deletion-vectors"),
        ("UPDATE u SET id = 1", "deletion-vectors"),
        ("MERGE INTO t USING u ON t.id = u.id WHEN MATCHED THEN DELETE", "matched twice"),
        ("MERGE INTO t USING u ON t.id < u.id WHEN MATCHED THEN DELETE", "equality"),
        ("MERGE INTO t USING u ON id = u.id WHEN MATCHED THEN DELETE", "both tables have"),
        ("MERGE INTO t USING t ON t.id = t.id WHEN MATCHED THEN DELETE", "alias"),
        ("MERGE INTO t USING u ON t.id = u.id WHEN NOT MATCHED THEN INSERT VALUES (1)", "found 1"),
        (
            "MERGE INTO t USING u ON t.id = u.id WHEN NOT MATCHED THEN INSERT (id) VALUES (t.id)",
            "no row of 't'",
        ),
    ],
)
def test_a_change_that_fails_changes_nothing(mount, trees, statement, cause):
    assert cause in mount.sql(statement, succeeds=False)
    assert table(mount) == trees


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM t",
        "UPDATE t SET name = 'x'",
        "MERGE INTO t USING t AS s ON t.id = s.id WHEN MATCHED THEN DELETE",
    ],
)
def test_a_change_runs_only_at_its_semicolon(mount, trees, statement):
    append(mount / "_ctl", statement + "\n")
    assert "';'" in mount.errors()[-1]
    with writer(mount / "_ctl") as control:
        control.write(f"{statement}\n".encode())
        assert table(mount) == trees
        control.write(b";")
        assert table(mount) != trees


@pytest.mark.parametrize(
    "ours, theirs, same, other",
    [
        ("INT", "DECIMAL(10,2)", ("7", "7.00"), "7.01"),
        ("DECIMAL(10,1)", "DECIMAL(20,4)", ("0.1", "0.1"), "0.1001"),
        ("DOUBLE", "BIGINT", ("-0.0", "0"), "1"),
        ("DATE", "TIMESTAMP", ("'2026-01-02'", "'2026-01-02 00:00:00'"), "'2026-01-02 00:00:01'"),
        ("VARCHAR(2)", "STRING", ("''", "''"), "'longer'"),
    ],
)
def test_a_merge_matches_equal_values_of_unlike_types(mount, ours, theirs, same, other):
    mount.sql(
        f"""CREATE TABLE t (k {ours}, v INT) WITH ({DELETABLE}); CREATE TABLE u (k {theirs}, w INT);
        INSERT INTO t VALUES ({same[0]}, 0), (NULL, 0);
        INSERT INTO u VALUES ({same[1]}, 1), ({other}, 2), (NULL, 3);
        MERGE INTO t USING u ON t.k = u.k WHEN MATCHED THEN UPDATE SET t.v = w
        WHEN NOT MATCHED THEN INSERT (v) VALUES (w)"""
    )
    assert sorted(row["v"] for row in mount.query("SELECT v FROM t")) == [0, 1, 2, 3]


@pytest.mark.parametrize("key", ["", " PRIMARY KEY"])
def test_a_merge_of_many_pieces_changes_each_row_once(mount, key):
    mount.sql(f"CREATE TABLE t (id INT{key}, n INT) WITH ({DELETABLE})")
    mount.sql("CREATE TABLE u (id INT, n INT)")
    mount.sh("seq 150000 | sed s/$/,0/ >> t/_append; seq 20001 160000 | sed s/$/,1/ >> u/_append")
    assert said(
        mount,
        """MERGE INTO t USING u ON t.id = u.id
        WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *""",
    ).endswith("10000 inserted, 130000 updated, 0 deleted")
    assert table(mount) == Counter((id, int(id > 20000)) for id in range(1, 160001))


def test_a_primary_key_is_shown_kept_and_never_set(mount):
    mount.sql(
        """CREATE TABLE t (`a b` INT PRIMARY KEY NOT ENFORCED, n INT, s STRING)
        WITH ('table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum')"""
    )
    shown = (mount / "t/_schema").read_text()
    assert "PRIMARY KEY (`a b`)" in shown and "'fields.n.agg' = 'sum'" in shown
    mount.sh("mkdir u; cat t/_schema > u/_schema")
    assert (mount / "u/_schema").read_text() == shown.replace("TABLE t", "TABLE u")
    assert [row["primary_key"] for row in mount.query("DESCRIBE t")] == [True, False, False]
    mount.sql("INSERT INTO t VALUES (1, 2, 'kept'); INSERT INTO t (`a b`, n) VALUES (1, 3)")
    mount.sql("UPDATE t SET n = n * 2; INSERT INTO u VALUES (2, 10, 'other')")
    assert "primary key" in mount.sql("UPDATE t SET `a b` = 2", succeeds=False)
    merge = "MERGE INTO t USING u ON t.n = u.n WHEN MATCHED THEN UPDATE SET *"
    assert "primary key" in mount.sql(merge, succeeds=False)
    assert table(mount) == Counter([(1, 10, "kept")])


def test_an_update_never_moves_a_row_to_the_newest_partition(mount):
    mount.sql(f"CREATE TABLE t (id INT) PARTITIONED BY (day(now()) AS dt) WITH ({DELETABLE})")
    mount.sql("INSERT INTO t VALUES (1), (2)")
    assert "now()" in mount.sql("UPDATE t SET id = 3", succeeds=False)
    assert said(mount, "DELETE FROM t WHERE id = 1 AND dt IS NOT NULL") == "1 row deleted"


@pytest.mark.parametrize(
    "changes",
    [
        "ADD a INT; ADD (b INT, c INT); DROP (a, b); RENAME name TO tree; "
        "MODIFY id BIGINT NOT NULL COMMENT 'key'",
        "ADD COLUMN a INT; ADD COLUMNS (b INT, c INT); DROP COLUMNS a, b; "
        "RENAME COLUMN name TO tree; ALTER COLUMN id TYPE BIGINT; ALTER COLUMN id COMMENT 'key'",
    ],
    ids=["flink", "spark"],
)
def test_columns_change_in_either_spelling(mount, trees, changes):
    mount.sql(";".join(f"ALTER TABLE t {change}" for change in changes.split(";")))
    described = [
        (row["name"], row["type"], row["nullable"], row["comment"] or None)
        for row in mount.query("DESCRIBE t")
    ]
    assert described == [
        ("id", "BIGINT", False, "key"),
        ("tree", "STRING", True, None),
        ("c", "INT", True, None),
    ]
    assert table(mount) == Counter((*row, None) for row in trees)


def test_a_column_may_go_on_past_its_line(mount, trees):
    append(mount / "t/_ctl", "ADD age INT\nCOMMENT 'in years';")
    assert "age INT COMMENT 'in years'" in (mount / "t/_schema").read_text()


def test_the_past_is_read_by_id_tag_and_time(mount, trees):
    first = mount.query("SHOW SNAPSHOTS t")[-1]
    id, time = first["snapshot_id"], first["commit_time"]
    assert (first["added_rows"], first["deleted_rows"], first["tag"]) == (3, 0, None)
    mount.sql(f"DELETE FROM t WHERE id > 1; CALL sys.create_tag('db', 't', 'first', {id})")
    mount.sql("CALL sys.create_tag('t', 'second')")
    for past in (
        f"VERSION AS OF {id}",
        "VERSION AS OF 'first' AS old",
        f"TIMESTAMP AS OF '{time}'",
        f"FOR SYSTEM_TIME AS OF TIMESTAMP '{time}'",
    ):
        assert table(mount, f"t {past}") == trees
    mount.sql("SELECT * FROM t TIMESTAMP AS OF 'first'", succeeds=False)
    mount.sql(f"CALL sys.rollback_to('t', {id})")
    assert table(mount) == trees
    mount.sql("CALL sys.rollback_to('t', 'second')")
    assert rows(mount / "t/_rows.jsonl") == [{"id": 1, "name": "ash"}]
    assert "first" in mount.sql("CALL sys.purge('t')", succeeds=False)
    mount.sql("CALL sys.delete_tag('t', 'first'); CALL sys.delete_tag('t', 'second')")
    mount.sql("CALL sys.purge('t')")
    mount.sql(f"SELECT * FROM t VERSION AS OF {id}", succeeds=False)


@pytest.mark.parametrize("clause", ["WITH", "TBLPROPERTIES"])
def test_a_clustered_table_is_created_in_either_spelling(mount, clause):
    mount.sql(
        f"""CREATE TABLE t ({COLUMNS}) PARTITIONED BY (p) {clause} (
        'bucket' = '4', 'bucket-key' = 'id', 'bucket-append-ordered' = 'false',
        'clustering.incremental' = 'true', 'clustering.columns' = 'n,s')"""
    )
    assert (mount / "t/_options/clustering.columns").read_text() == "n,s\n"


def test_a_source_too_large_for_memory_is_refused_by_name(mount, trees):
    with open(mount / "u/_append", "w") as file:
        file.writelines(f"1,{'x' * 2**20}\n" for _ in range(129))
    merge = "MERGE INTO t USING u ON t.id = u.id WHEN NOT MATCHED THEN INSERT *"
    assert "table 'u' passes the limit of 128 MiB" in mount.sql(merge, succeeds=False)
    assert table(mount) == trees
