"""input.pattern on a table: where its columns come from, and what it asks of them."""

import errno
import gzip
import re

import pytest
from harness import append, refused, rows, writer

LINE = '::1 - - [31/Jan/2026:10:00:00 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl"\n'
ROW = {
    "remote_addr": "::1",
    "remote_user": None,
    "ts": "2026-01-31T10:00:00Z",
    "method": "GET",
    "path": "/a",
    "protocol": "HTTP/1.1",
    "status": 200,
    "bytes": 5,
    "referer": None,
    "user_agent": "curl",
}


def set_pattern(table, pattern):
    (table / "_options/input.pattern").write_text(pattern + "\n")


def test_a_draft_takes_the_columns_even_while_it_is_open_and_keeps_them(mount):
    table = mount / "t"
    table.mkdir()
    with writer(table / "_append") as early:
        set_pattern(table, "syslog")
        set_pattern(table, "combined")
        early.write(LINE.encode())
    mount.remount()
    append(table / "_append", LINE)
    append(table / "_append.jsonl", '{"status": 1}\n')
    assert rows(table / "_rows") == [ROW, ROW, dict.fromkeys(ROW) | {"status": 1}]


def test_a_draft_keeps_the_columns_that_its_user_gave_it(mount):
    mount.sh("mkdir t; echo 'path STRING, status SMALLINT, note STRING' > t/_schema")
    set_pattern(mount / "t", "combined")
    append(mount / "t/_append", LINE)
    assert rows(mount / "t/_rows") == [{"path": "/a", "status": 200, "note": None}]


def test_a_draft_takes_a_regular_expression_s_groups_in_order(mount):
    mount.sh("mkdir t")
    set_pattern(mount / "t", r"^(?<word>\w+) (?<count>\d+)")
    append(mount / "t/_append", "fig 007\n")
    assert (mount / "t/_rows").read_text() == '{"word":"fig","count":"007"}\n'


def test_a_logfmt_draft_grows_a_column_for_each_key(mount):
    mount.sh("mkdir t")
    set_pattern(mount / "t", "logfmt")
    append(mount / "t/_append", 'level=info msg="a b"\n' * 100 + "took=5ms\n" * 100)
    assert rows(mount / "t/_rows")[99:101] == [
        {"level": "info", "msg": "a b", "took": None},
        {"level": None, "msg": None, "took": "5ms"},
    ]


def test_resetting_the_pattern_applies_to_an_open_file(mount):
    mount.sql("CREATE TABLE t (status INT) WITH ('input.pattern' = 'combined')")
    with writer(mount / "t/_append") as file:
        file.write(LINE.encode())
        set_pattern(mount / "t", "")
        file.write(b"201\n")
        set_pattern(mount / "t", "=(?<status>.*)")
        file.write(b"=202\n")
    assert [row["status"] for row in rows(mount / "t/_rows")] == [200, 201, 202]


@pytest.mark.parametrize(
    "pattern, cause",
    [
        ("combind", "give combined, syslog, logfmt"),
        ("(?<status>", "missing closing parenthesis"),
        ("(?<stats>.*)", "group 'stats'"),
        ("syslog", "some of ts, host"),
    ],
)
def test_a_pattern_that_cannot_work_is_refused(mount, pattern, cause):
    mount.sql("CREATE TABLE t (status INT)")
    with refused(errno.EINVAL):
        set_pattern(mount / "t", pattern)
    assert cause in mount.errors("t")[-1]


def test_a_change_that_would_leave_a_field_unstored_is_refused(mount):
    mount.sql("CREATE TABLE t (status INT, path STRING) WITH ('input.pattern' = 'combined')")
    assert "by its name" in mount.sql("ALTER TABLE t RENAME COLUMN path TO url", succeeds=False)
    mount.sql("ALTER TABLE t DROP COLUMN status")
    assert "lines whole" in mount.sql("ALTER TABLE t SET ('format' = 'text')", succeeds=False)


@pytest.mark.parametrize(
    "pattern, text, expected",
    [
        ("combined", LINE, ROW),
        ("logfmt", 'n=1 msg="a b"\n\nn=2 ok=true\n', {"n": 1, "msg": "a b", "ok": None}),
        (r"^(?<w>\w+),(?<n>\d+)(?<more>!)?", "a,1\nb,2\n", {"w": "a", "n": 1, "more": None}),
    ],
)
def test_load_create_takes_its_columns_from_the_pattern(mount, pattern, text, expected):
    source = mount.scratch / "app.log.gz"
    source.write_bytes(gzip.compress(text.encode()))
    words = ("bucketfs", "load", mount / "t", source, "--create", "--set", f"input.pattern={pattern}")
    mount.run(*words)
    assert rows(mount / "t/_rows")[0] == expected

    mount.sql("DROP TABLE t")
    source.write_text(text + "?\n")
    assert re.search(r"line \d+: the line", mount.run(*words, succeeds=False))
    assert not (mount / "t").exists()
