"""Columns change by field id, under readers and writers that are open."""

import errno
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import append, buckets, column, refused, rows, writer


@pytest.fixture
def fruit(mount):
    mount.sql("CREATE TABLE t (id INT, name STRING, note STRING)")
    return mount / "t"


@pytest.fixture
def growing(mount):
    mount.sql("CREATE TABLE t (id INT) WITH ('input.unknown-fields' = 'add')")
    return mount / "t"


def by_id(table):
    return sorted(rows(table / "_rows"), key=lambda row: row["id"])


def test_changes_reach_logged_and_flushed_rows_and_survive_a_kill(mount, fruit):
    append(fruit / "_append", "1,fig,a\n")
    mount.sql("CALL sys.compact('t')")
    append(fruit / "_append", "2,yew,b\n")
    mount.sql(
        "ALTER TABLE t DROP note; ALTER TABLE t ADD note INT; ALTER TABLE t RENAME name TO tree;"
        "ALTER TABLE t MODIFY id BIGINT"
    )
    append(fruit / "_append", "5000000000,oak,7\n")
    expected = [
        {"id": 1, "tree": "fig", "note": None},
        {"id": 2, "tree": "yew", "note": None},
        {"id": 5000000000, "tree": "oak", "note": 7},
    ]
    mount.kill()
    mount.start()
    assert rows(fruit / "_rows") == expected
    mount.sql("CALL sys.compact('t')")
    (bucket,) = buckets(fruit)
    assert rows(bucket) == expected
    assert bucket.stat().st_size == len(bucket.read_bytes())


@pytest.mark.parametrize(
    "narrow, wide, old, printed, new",
    [
        ("TINYINT", "BIGINT", "-128", "-128", "5000000000"),
        ("INT", "DOUBLE", "-2147483648", "-2147483648", "0.5"),
        ("BIGINT", "DECIMAL(21,2)", "9223372036854775807", "9223372036854775807.00", "0.25"),
        ("DECIMAL(4,1)", "DECIMAL(30,3)", "-999.9", "-999.900", "123456.789"),
        ("FLOAT", "DOUBLE", "1.5", "1.5", "1e300"),
    ],
)
def test_a_widened_number_is_the_same_number(mount, narrow, wide, old, printed, new):
    mount.sql(f"CREATE TABLE t (v {narrow}); INSERT INTO t VALUES ({old}), (NULL)")
    mount.sql(f"CALL sys.compact('t'); INSERT INTO t VALUES ({old})")
    (bucket,) = buckets(mount / "t")
    with open(bucket, "rb", buffering=0) as early:
        mount.sql(f"ALTER TABLE t MODIFY v {wide}")
        append(mount / "t/_append", new + "\n")
        for _ in range(2):
            values = [json.loads(text) for text in (printed, "null", printed, new)]
            assert column(bucket, "v") == values
            assert len(mount.query(f"SELECT v FROM t WHERE v = {old}")) == 2
            mount.sql("CALL sys.compact('t')")
        values = [json.loads(line)["v"] for line in early.read().splitlines()]
        assert values == [json.loads(text) for text in (old, "null", old)]


@pytest.mark.parametrize(
    "change, reason",
    [
        ("MODIFY id SMALLINT", "could lose"),
        ("MODIFY big DOUBLE", "could lose"),
        ("MODIFY big DECIMAL(20,2)", "could lose"),
        ("MODIFY name VARCHAR(9)", "could lose"),
        ("MODIFY big BIGINT NOT NULL", "cannot become NOT NULL"),
        ("MODIFY id DOUBLE", "bucket.key"),
        ("MODIFY at TIMESTAMP(6)", "PARTITIONED BY"),
        ("ADD more INT NOT NULL", "cannot be NOT NULL"),
        ("ADD NAME INT", "already a column"),
        ("ADD _bucket INT", "reserved"),
        ("RENAME name TO big", "already a column"),
        ("RENAME at TO moment", "folders"),
        ("DROP id", "bucket.key"),
        ("DROP at", "PARTITIONED BY"),
        ("DROP name", "file-index.bloom-filter.columns"),
    ],
)
def test_a_harmful_change_is_refused(mount, change, reason):
    mount.sql(
        "CREATE TABLE t (id INT, big BIGINT, name STRING, at TIMESTAMP(0)) PARTITIONED BY (at) "
        "WITH ('bucket.key' = 'id', 'file-index.bloom-filter.columns' = 'name')"
    )
    before = (mount / "t/_schema").read_text()
    assert reason in mount.sql(f"ALTER TABLE t {change}", succeeds=False)
    assert (mount / "t/_schema").read_text() == before


def test_keys_and_aggregates_follow_their_columns(mount):
    mount.sql(
        "CREATE TABLE t (spare INT, id INT, ts TIMESTAMP, n INT, PRIMARY KEY (id, ts)) "
        "PARTITIONED BY (day(ts)) WITH ('bucket.num' = '8', 'bucket.key' = 'id', "
        "'table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum')"
    )
    table = mount / "t"
    append(table / "_append", "".join(f"0,{id},2020-01-01 00:00:00,1\n" for id in range(20)))
    mount.sql(
        "ALTER TABLE t DROP spare; ALTER TABLE t RENAME id TO k; ALTER TABLE t RENAME ts TO at;"
        "ALTER TABLE t RENAME n TO total; ALTER TABLE t MODIFY k BIGINT;"
        "ALTER TABLE t MODIFY total DECIMAL(12,1)"
    )
    mount.remount()
    append(table / "_append", "".join(f"{id},2020-01-01 00:00:00,0.5\n" for id in range(20)))
    assert column(table / "ts_day=2020-01-01/_rows", "total") == [1.5] * 20
    assert (table / "_options/bucket.key").read_text() == "k\n"


@pytest.mark.parametrize(
    "opening, row",
    [
        ("", "{},fig,a\n"),
        ("note,name,id\n", "a,fig,{}\n"),
        ("", "note,name,id\na,fig,{}\n"),
        ("", '{{"id":{},"name":"fig","note":"a"}}\n'),
    ],
)
def test_an_open_writer_keeps_its_meaning(mount, fruit, opening, row):
    with writer(fruit / "_append") as file:
        file.write((opening + row.format(0)).encode())
        changes = [
            "DROP name",
            "ADD other STRING",
            "RENAME note TO remark",
            "SET ('format'='jsonl')",
        ]
        for id, change in enumerate(changes, 1):
            mount.sql(f"ALTER TABLE t {change}")
            file.write(row.format(id).encode())
    assert rows(fruit / "_rows") == [{"id": id, "remark": "a", "other": None} for id in range(5)]


def test_a_first_row_that_was_begun_keeps_its_columns(mount, fruit):
    with writer(fruit / "_append") as file:
        file.write(b"1,fig,")
        mount.sql("ALTER TABLE t DROP name; ALTER TABLE t ADD other STRING")
        file.write(b"a\n")
        file.write(b"2,yew,b\n")
    assert [list(row.values()) for row in rows(fruit / "_rows")] == [[1, "a", None], [2, "b", None]]


@pytest.mark.parametrize("wide", ["BIGINT", "DOUBLE"])
def test_a_snapshot_filters_files_that_were_written_under_later_columns(mount, wide):
    mount.sql(
        "CREATE TABLE t (id INT, name STRING) WITH ('file-index.bloom-filter.columns' = 'id');"
        "INSERT INTO t VALUES (-7, 'fig'), (9, 'yew'); CALL sys.create_tag('t', 'early');"
        f"ALTER TABLE t MODIFY id {wide}; ALTER TABLE t DROP name;"
        "INSERT INTO t VALUES (4294967289); CALL sys.compact('t')"
    )
    mount.remount()
    early = "SELECT * FROM t VERSION AS OF 'early'"
    assert mount.query(f"{early} WHERE id = -7") == [{"id": -7, "name": "fig"}]
    assert mount.query(f"{early} WHERE id > 0") == [{"id": 9, "name": "yew"}]


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id)"])
def test_an_upload_is_converted_when_it_is_committed(mount, key):
    mount.sql(f"CREATE TABLE t (id INT, name STRING, n INT{key})")
    table = mount / "t"
    (table / "_load/.part").write_text("".join(f"{id},fig,{id}\n" for id in range(30000)))
    mount.sql("ALTER TABLE t DROP name; ALTER TABLE t ADD name STRING")
    mount.sql("ALTER TABLE t MODIFY n DECIMAL(12,2)")
    (table / "_load/.part").rename(table / "_load/part")
    assert by_id(table) == [{"id": id, "n": id, "name": None} for id in range(30000)]


def test_a_waiting_upsert_leaves_a_column_that_it_never_knew(mount):
    mount.sql("CREATE TABLE t (id INT, n INT, PRIMARY KEY (id))")
    table = mount / "t"
    (table / "_load/.part").write_text("1,2\n")
    mount.sql("ALTER TABLE t ADD name STRING; INSERT INTO t VALUES (1, 1, 'fig')")
    (table / "_load/.part").rename(table / "_load/part")
    assert rows(table / "_rows") == [{"id": 1, "n": 2, "name": "fig"}]


def test_an_upload_fails_when_its_draft_is_redefined(mount):
    table = mount / "t"
    table.mkdir()
    (table / "_schema").write_text("a INT, b INT\n")
    (table / "_load/.part").write_text("1,2\n")
    (table / "_schema").write_text("b INT, a INT\n")
    with refused(errno.EBADMSG):
        (table / "_load/.part").rename(table / "_load/part")
    assert "other columns" in mount.errors("t")[-1]
    assert rows(table / "_rows") == []


def test_writers_lose_nothing_while_columns_change(mount, fruit):
    def write(file, first):
        for id in range(first + 1, first + 300):
            file.write(f"{id},fig,n{id}\n".encode())

    with writer(fruit / "_append") as one, writer(fruit / "_append") as other:
        one.write(b"0,fig,n0\n")
        other.write(b"300,fig,n300\n")
        with ThreadPoolExecutor() as pool:
            jobs = [pool.submit(write, one, 0), pool.submit(write, other, 300)]
            mount.sql("ALTER TABLE t DROP name; ALTER TABLE t ADD name STRING;" * 20)
            for job in jobs:
                job.result()
    assert by_id(fruit) == [{"id": id, "note": f"n{id}", "name": None} for id in range(600)]


def test_new_keys_become_columns_that_take_later_values(growing):
    first = {"id": 2, "n": 10, "long": 2**63 + 1, "s": "2020-01-01", "b": True, "j": [1]}
    later = {"id": 3, "n": 10.5, "long": 7, "s": "soon", "b": False, "j": {"a": 1}}
    lines = [{"id": 1, "never": None}, first, later]
    append(growing / "_append", "".join(json.dumps(line) + "\n" for line in lines))
    assert rows(growing / "_rows") == [dict.fromkeys(first) | {"id": 1}, first, later]


def test_a_chosen_type_rounds_no_integer(growing):
    with refused(errno.EINVAL):
        append(growing / "_append", "".join(f'{{"n":{n}}}\n' for n in (1, 2**53, 2**53 + 1)))
    assert column(growing / "_rows", "n") == [1, 2**53]


def test_new_header_names_become_string_columns(growing):
    append(growing / "_append", "id,zip,town\n1,007,Bonn\n2,N1,Bow")
    assert rows(growing / "_rows") == [
        {"id": 1, "zip": "007", "town": "Bonn"},
        {"id": 2, "zip": "N1", "town": "Bow"},
    ]


@pytest.mark.parametrize(
    "text",
    [
        '{"new":1,"id":"x"}\n',
        '{"id":1,"new":1,"NEW":2}\n',
        '{"id":1,"new":1,"a\\u0000b":2}\n',
        '{"id":1,"new":1,"__bucketfs_seq":2}\n',
        "id,new\nx,1\n",
    ],
)
def test_a_bad_row_adds_no_column(growing, text):
    before = (growing / "_schema").read_text()
    with refused(errno.EINVAL):
        append(growing / "_append", text)
    assert (growing / "_schema").read_text() == before


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id)"])
def test_a_load_adds_a_column_that_turns_up_late(mount, key):
    mount.sql(f"CREATE TABLE t (id INT, s STRING{key}) WITH ('input.unknown-fields' = 'add')")
    table = mount / "t"
    lines = [{"id": id, "s": "x" * 50} for id in range(4000)]
    lines[-2]["late"] = "yes"
    (table / "_load/.part").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (table / "_load/.part").rename(table / "_load/part")
    assert by_id(table) == [{"late": None} | line for line in lines]


def test_writers_that_add_one_name_share_its_column(growing):
    def write(id):
        append(growing / "_append", json.dumps({"id": id, f"c{id // 4}": id}) + "\n")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(40)))
    empty = {f"c{number}": None for number in range(10)}
    assert by_id(growing) == [empty | {"id": id, f"c{id // 4}": id} for id in range(40)]


def test_adding_stops_at_the_limit_of_columns(mount, growing):
    append(growing / "_append", json.dumps({f"c{n}": "" for n in range(4095)}) + "\n")
    with refused(errno.EINVAL):
        append(growing / "_append", '{"more":1}\n')
    assert "4,096" in mount.errors("t")[-1]
    assert [len(row) for row in rows(growing / "_rows")] == [4096]


def test_statements_that_race_a_change_of_columns_succeed(mount):
    mount.sql(
        """CREATE TABLE racing (id INT); INSERT INTO racing VALUES (1);
           CREATE TABLE target (id INT, PRIMARY KEY (id))"""
    )
    script = mount.scratch / "alter.sql"
    script.write_text("ALTER TABLE racing ADD COLUMN x INT; ALTER TABLE racing DROP COLUMN x;" * 40)
    slow_to_bind = f"id IN ({', '.join(map(str, range(4000)))})"
    altering = mount.spawn("bash", "-c", f'bucketfs sql "$MNT" < {script} 2> /dev/null')
    while altering.poll() is None:
        assert mount.sql(f"SELECT id FROM racing WHERE {slow_to_bind}") == "id\n1\n"
        mount.sql(
            f"""MERGE INTO target t USING racing s ON t.id = s.id AND s.{slow_to_bind}
                WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id);"""
        )
    assert altering.returncode == 0
