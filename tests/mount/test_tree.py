"""Tables and partitions as folders."""

import errno
import json
import os

import pytest
from harness import append, column, partitions, refused, rows, status

TABLE_FILES = {"_append", "_ctl", "_errors", "_options", "_partitions", "_schema", "_status"}


def listing(folder):
    return set(os.listdir(folder))


def test_the_listed_tree(mount, orders):
    mount.sh("echo a,1,1 >> orders/_append; mkdir plain")
    assert listing(mount.path) == {"_ctl", "_errors", "_help", "_metrics", "orders", "plain"}
    assert listing(orders) == TABLE_FILES | {"dt=a"}
    assert listing(orders / "dt=a") == {"_append", "bucket-0", "bucket-1"}
    assert listing(mount / "plain") == TABLE_FILES | {"bucket-0"}
    assert (orders / "_append").read_text() == ""
    for name in ["bucket-2", "bucket-01", "bucket--1"]:
        assert not (orders / "dt=a" / name).exists()


@pytest.mark.parametrize(
    "value, name",
    [
        ("in/out", "p=in%2Fout"),
        ("in%2Fout", "p=in%252Fout"),
        ("x=y", "p=x%3Dy"),
        ("..", "p=.."),
        ("a:b\n", "p=a%3Ab%0A"),
        ("žluť", "p=žluť"),
        (None, "p=__HIVE_DEFAULT_PARTITION__"),
    ],
)
def test_partition_names_follow_hive(mount, value, name):
    mount.sql("CREATE TABLE t (p STRING, n INT) PARTITIONED BY (p)")
    append(mount / "t/_append", json.dumps({"p": value, "n": 1}) + "\n")
    append(mount / "t" / name / "_append", '{"n":2}\n')
    assert listing(mount / "t") - TABLE_FILES == {name}
    assert rows(mount / "t" / name / "bucket-0") == [{"p": value, "n": 1}, {"p": value, "n": 2}]


def test_null_and_its_lookalikes_are_four_partitions(mount):
    values = [None, "", "NULL", "__HIVE_DEFAULT_PARTITION__"]
    mount.sql("CREATE TABLE t (p STRING, n INT) PARTITIONED BY (p)")
    append(mount / "t/_append", "".join(json.dumps({"p": p, "n": 1}) + "\n" for p in values))
    mount.remount()
    found = [column(path, "p") for path in (mount / "t").glob("p=*/bucket-0")]
    assert sorted(found, key=repr) == sorted(([p] for p in values), key=repr)


def test_a_partition_name_over_255_bytes_is_refused_by_name(mount, orders):
    with pytest.raises(OSError):
        append(orders / "_append", "/" * 100 + ",1,1\n")
    assert "255" in mount.errors()[-1]
    append(orders / "_append", "x" * 252 + ",1,1\n")
    assert listing(orders) - TABLE_FILES == {"dt=" + "x" * 252}


@pytest.mark.parametrize("kind, names", [("STRING", {"p=007", "p=7"}), ("INT", {"p=7"})])
def test_a_partition_is_named_by_its_typed_value(mount, kind, names):
    mount.sql(f"CREATE TABLE t (p {kind}, n INT) PARTITIONED BY (p)")
    append(mount / "t/_append", "007,1\n7,2\n")
    assert listing(mount / "t") - TABLE_FILES == names


def test_partitions_nest(mount):
    mount.sql("CREATE TABLE t (n INT, region STRING, dt DATE) PARTITIONED BY (dt, region)")
    mount.sh(
        """printf '1,eu,2026-01-01\\n2,us,2026-01-01\\n3,eu,2026-01-02\\n' >> t/_append
                mkdir -p t/dt=2026-01-03/region=eu; echo 4 >> t/dt=2026-01-03/region=eu/_append"""
    )
    assert listing(mount / "t/dt=2026-01-01") == {"region=eu", "region=us"}
    assert sorted(column(mount / "t/dt=2026-01-01/_rows", "n")) == [1, 2]
    mount.sql("ALTER TABLE t DROP PARTITION (dt = '2026-01-01')")
    assert not (mount / "t/dt=2026-01-01").exists()
    assert set(partitions(mount / "t")) == {"dt=2026-01-02/region=eu", "dt=2026-01-03/region=eu"}


def test_a_partition_refuses_the_rows_of_another(mount, orders):
    (orders / "dt=a").mkdir()
    with refused(errno.EINVAL):
        append(orders / "dt=a/_append", "a,1,1\nb,2,2\n")
    assert "dt=b" in mount.errors()[-1]
    assert column(orders / "_rows", "id") == [1]


@pytest.mark.parametrize("name", ["junk", "id=1", "_mine"])
def test_mkdir_in_a_table_takes_only_a_partition(orders, name):
    with pytest.raises(OSError):
        (orders / name).mkdir()
    assert listing(orders) == TABLE_FILES


def test_rmdir_drops_only_what_holds_no_rows(mount, orders):
    mount.sh(
        "mkdir draft orders/dt=empty; echo a,1,1 >> orders/_append; rmdir draft orders/dt=empty"
    )
    for folder in [orders, orders / "dt=a"]:
        with refused(errno.ENOTEMPTY):
            folder.rmdir()
    assert mount.query("SHOW TABLES") == [{"table_name": "orders"}]
    assert set(partitions(orders)) == {"dt=a"}


@pytest.mark.parametrize(
    "script",
    [
        "rm -rf orders",
        "rm orders/dt=a/bucket-0",
        ": > orders/dt=a/bucket-0",
        "rm _ctl",
        "truncate -s 0 orders/dt=a/bucket-0",
        "mv orders/dt=a orders/dt=b",
        "touch orders/notes",
        "echo a,1,1 | dd of=orders/dt=a/bucket-0 conv=notrunc",
    ],
)
def test_a_stray_command_changes_nothing(mount, orders, script):
    mount.sh("seq -f a,%g,1 9 >> orders/_append")
    survey = "find . | sort; cat orders/_schema orders/dt=a/bucket-*"
    before = mount.sh(survey)
    assert "Operation not permitted" in mount.sh(script, succeeds=False)
    assert mount.sh(survey) == before


def test_mv_renames_a_table_under_its_open_writer(mount, orders):
    mount.sh(
        """exec 3>> orders/_append; echo a,1,1 >&3; mv orders sales; echo a,1,2 >&3
                mkdir other"""
    )
    with refused(errno.EEXIST):
        (mount / "other").rename(mount / "sales")
    mount.kill()
    mount.start()
    assert not orders.exists()
    assert column(mount / "sales/_rows", "amount") == [1, 2]


def test_a_writer_to_a_dropped_table_fails_and_its_namesake_starts_empty(mount):
    mount.sh(
        """mkdir t; exec 3>> t/_append; echo old >&3
                echo 'DROP TABLE t;' > _ctl; mkdir t; if echo late >&3; then exit 1; fi"""
    )
    mount.kill()
    mount.start()
    assert (mount / "t/_rows").read_text() == ""


def test_a_draft_keeps_lines_verbatim(mount):
    lines = b'\xef\xbb\xbfline\n\n{"a":1}\n"open,\r\n\xff\x00\nNULL\n'
    (mount / "t").mkdir()
    append(mount / "t/_append", lines)
    assert (mount / "t/bucket-0").read_bytes() == lines
    mount.sql("CALL sys.flush('t')")
    assert (mount / "t/bucket-0").read_bytes() == lines


def test_a_draft_takes_columns_and_any_option_until_its_first_row(mount):
    mount.sh(
        """mkdir t; cd t; echo 'id BIGINT, note STRING' > _schema
                echo 3 > _options/bucket.num; echo id > _options/bucket.key; echo 1,a >> _append"""
    )
    assert len(list((mount / "t").glob("bucket-*"))) == 3
    mount.kill()
    mount.start()
    mount.sh("echo note > t/_options/bucket.key", succeeds=False)
    mount.sh("echo 'CREATE TABLE t (other INT);' > t/_schema", succeeds=False)
    assert rows(mount / "t/_rows.jsonl") == [{"id": 1, "note": "a"}]


def test_schema_makes_the_same_table_again(mount):
    mount.sql(
        """CREATE TABLE t (`a``b c` DECIMAL(20,4) NOT NULL COMMENT 'it''s', "select" DATE,
                 _at TIMESTAMP_LTZ(3)) PARTITIONED BY ("select")
                 WITH ('bucket.num' = '3', 'bucket.key' = '_at', 'format' = 'csv')"""
    )
    schema, columns = (mount / "t/_schema").read_text(), mount.query("DESCRIBE t")
    mount.sh("mv t old; mkdir t; cat old/_schema > t/_schema")
    assert ((mount / "t/_schema").read_text(), mount.query("DESCRIBE t")) == (schema, columns)
    mount.sql(f"DROP TABLE t; {schema}")
    assert ((mount / "t/_schema").read_text(), mount.query("DESCRIBE t")) == (schema, columns)


def test_status_and_partitions_count_the_rows(mount, orders):
    append(orders / "_append", "a,1,1\na,2,2\nb,3,3\n")
    assert (status(orders)["rows"], status(orders)["files"]) == (3, 0)
    mount.sql("CALL sys.flush('orders')")
    files = list((mount.store / "data").rglob("*.parquet"))
    assert (status(orders)["rows"], status(orders)["files"]) == (3, len(files))
    assert status(orders)["bytes"] == sum(path.stat().st_size for path in files)
    assert (orders / "_partitions").read_text().startswith("id\tname\tbuckets\trows\tbytes\n")
    assert {name: line["rows"] for name, line in partitions(orders).items()} == {
        "dt=a": "2",
        "dt=b": "1",
    }


def test_the_examples_in_help_run_as_typed(mount):
    examples = (mount / "_help").read_text().split("\n\n")[1]
    assert '{"dt":"2026-01-01","id":1001,"amount":50}\n' in mount.sh(examples)


def test_help_says_which_names_a_table_lists_and_fits_80_columns(mount):
    (mount / "t").mkdir()
    *_, listed, unlisted = (mount / "_help").read_text().split("\n\n")
    lines = [section.splitlines()[1:] for section in (listed, unlisted)]
    shown, hidden = ({line.split()[0] for line in section} for section in lines)
    assert shown == listing(mount / "t") - {"bucket-0"}
    assert "_rows" in hidden and all((mount / "t" / name).exists() for name in hidden)
    assert max(len(line) for section in lines for line in section) <= 80


@pytest.mark.parametrize(
    "code, operations",
    [
        (errno.EINVAL, [lambda t: os.mkdir(t / "x"), lambda t: open(t / "_key/1")]),
        (errno.EPERM, [lambda t: os.truncate(t / "_append", 5), lambda t: os.mkfifo(t / "x")]),
        (
            errno.ENOTSUP,
            [
                lambda t: os.setxattr(t, "user.note", b"x"),
                lambda t: os.listxattr(t),
                lambda t: os.open(t, os.O_TMPFILE | os.O_WRONLY),
            ],
        ),
    ],
)
def test_operations_that_mean_nothing_here_have_their_documented_errno(orders, code, operations):
    for operation in operations:
        with refused(code):
            operation(orders)
