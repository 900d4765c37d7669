"""Rows in: however writes are cut, and what a bad row does."""

import errno
import subprocess

import pytest
from harness import append, column, refused, rows, status, writer


@pytest.fixture
def table(mount):
    mount.sql("CREATE TABLE t (id BIGINT NOT NULL, name STRING)")
    return mount / "t"


@pytest.mark.parametrize(
    "data",
    [
        b'\xef\xbb\xbf"Name","id"\r\n"ash,\n""x""",1\r\nfig,2\r\n',
        b'1,"ash,\n""x"""\n2,fig',
        b'{"name":"ash,\\n\\"x\\"","id":1}\r\n{"id":2,"name":"fig"}\n',
    ],
    ids=["header", "bare", "jsonl"],
)
def test_a_byte_a_write_gives_the_same_rows_as_one_write(table, data):
    append(table / "_append", data)
    with writer(table / "_append") as file:
        for byte in data:
            file.write(bytes([byte]))
    assert rows(table / "_rows") == [{"id": 1, "name": 'ash,\n"x"'}, {"id": 2, "name": "fig"}] * 2


def test_writers_never_mix_rows(table):
    with writer(table / "_append") as file:
        file.write(b'1,"two\n')
        append(table / "_append", "2,fig\n")
        file.write(b'lines"\n')
        assert column(table / "_rows", "name") == ["fig", "two\nlines"]


def test_a_quote_may_first_appear_late(mount, table):
    mount.sh("""{ seq -f %g,fig 50000; echo '2,"ash, young"'; } | cat >> t/_append""")
    assert column(table / "_rows", "name") == ["fig"] * 50000 + ["ash, young"]


def test_closing_a_duplicate_ends_no_row(mount, table):
    mount.sh("{ printf '8,ha'; /bin/true; printf 'zel\\n'; } >> t/_append")
    assert rows(table / "_rows") == [{"id": 8, "name": "hazel"}]


def test_the_very_next_command_sees_a_row_with_no_newline(table):
    for n in range(100):
        (table / "_append").write_text(f"{n},x")
        assert column(table / "bucket-0", "id") == list(range(n + 1))


def test_a_killed_writer_leaves_no_half_row(mount, table):
    child = mount.spawn(
        "bash",
        "-c",
        'exec 3>> "$MNT/t/_append"; printf "1,a\\n2,ha" >&3; echo; read',
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    )
    child.stdout.readline()
    child.kill()
    child.wait()
    assert column(table / "_rows", "id") == [1]


def test_a_large_integer_is_exact_everywhere(mount, table):
    big = 4611686018427387905
    append(table / "_append", f"{big},csv\n")
    append(table / "_append", f'{{"id":{big}}}\n')
    mount.sql(f"INSERT INTO t VALUES ({big}, 'sql'); CALL sys.flush('t')")
    assert column(table / "bucket-0", "id") == [big] * 3


@pytest.mark.parametrize(
    "bad, hint",
    [
        ("oops,c", "oops"),
        ("9300000000000000000,c", "range"),
        (",c", "NULL"),
        ("3,c,extra", "cells"),
    ],
)
def test_with_fail_a_bad_row_stops_its_writer_and_keeps_the_rows_before(mount, table, bad, hint):
    append(table / "_options/input.on-error", "fail")
    with writer(table / "_append") as file:
        for data in [f"1,a\n2,b\n{bad}\n4,d\n", "5,e\n"]:
            with refused(errno.EINVAL):
                file.write(data.encode())
    [error] = mount.errors("t")
    assert "line 3" in error and hint in error and "2 rows" in error
    append(table / "_append", "6,f\n")
    mount.kill()
    mount.start()
    assert column(table / "_rows", "id") == [1, 2, 6]


def test_an_insert_with_a_bad_value_stores_nothing(mount, table):
    assert "oops" in mount.sql("INSERT INTO t VALUES (1, 'a'), ('oops', 'b')", succeeds=False)
    assert status(table)["rows"] == 0


def test_a_row_may_span_many_writes_up_to_its_limit(mount, table):
    append(table / "_append", b"1," + b"x" * (3 << 20) + b"\n")
    mount.sh("head -c 17M /dev/zero | tr '\\0' 1 >> t/_append", succeeds=False)
    assert "16 MiB" in mount.errors()[-1]
    assert [len(name) for name in column(table / "_rows", "name")] == [3 << 20]


def test_a_cached_append_opens_for_overlapping_writers_and_through_dev_stdout(mount):
    mount.sh(
        """mkdir t; for i in 1 2 3; do echo warm >> t/_append; done
           { echo outer; echo inner >> /dev/stdout; echo beside >> t/_append; } >> t/_append
           for who in $(seq 8); do
               for i in $(seq 100); do echo "$who $i" >> t/_append || exit; done &
           done; wait"""
    )
    lines = (mount / "t/bucket-0").read_text().splitlines()
    assert lines[:6] == ["warm"] * 3 + ["outer", "inner", "beside"]
    assert sorted(lines[6:]) == sorted(f"{w} {i}" for w in range(1, 9) for i in range(1, 101))


def test_a_cached_append_goes_with_its_table(mount):
    mount.sh(
        """mkdir t; cd t; for i in 1 2 3; do echo old >> _append; done
           echo 'DROP TABLE t;' > ../_ctl
           if test -e _append || cat _append || echo lost >> _append; then exit 1; fi
           cd ..; mkdir t; for i in 1 2 3; do echo new >> t/_append; done
           echo 'ALTER TABLE t RENAME TO u;' > _ctl
           if echo lost >> t/_append; then exit 1; fi"""
    )
    assert (mount / "u/bucket-0").read_text() == "new\n" * 3
