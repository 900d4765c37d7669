"""Rows that look like something else, and the dialects of databases."""

import csv
import errno
import json

import pytest
from harness import append, refused, rows

@pytest.mark.parametrize("columns", ["a STRING, b STRING", "a STRING, b STRING, n INT"])
def test_a_tables_own_csv_loads_back_equal(mount, columns):
    mount.sql("".join(f"CREATE TABLE {name} ({columns});" for name in ("t", "u", "v")))
    pairs = [("x", "y"), ("b", "a"), ("a", "b"), (None, None), ("\\N", "z"), ("Total", "5")] * 5
    append(mount / "t/_append", "".join(json.dumps({"a": a, "b": b}) + "\n" for a, b in pairs))
    mount.sh("cat t/_rows.csv >> u/_append; bucketfs load v t/_rows.csv")
    assert rows(mount / "t/_rows") == rows(mount / "u/_rows") == rows(mount / "v/_rows")
    with open(mount / "t/_rows.csv", newline="") as file:
        found = [(row["a"] or None, row["b"] or None) for row in csv.DictReader(file)]
    assert found == pairs


def test_a_database_dump_is_read_once_its_escapes_are_named(mount):
    mount.sql("CREATE TABLE t (id BIGINT, name STRING)")
    table = mount / "t"
    dump = "1\t\\N\n" + "2\tplain\n3\ta\\tb \"c\n" * 200
    with refused(errno.EINVAL):
        append(table / "_append", dump[:5])
    assert "input.escape" in mount.errors("t")[-1]
    (table / "_options/input.escape").write_text("backslash")
    append(table / "_append", dump)
    assert [row["name"] for row in rows(table / "_rows")] == [None] + ["plain", 'a\tb "c'] * 200


def test_the_last_lines_of_an_open_file_are_passed_over_by_count(mount):
    mount.sql("CREATE TABLE t (s STRING, n INT) WITH ('input.skip-last' = '1')")
    mount.sh(r"{ printf 's,n\na,1\nb'; printf ',2\n'; /bin/echo Total,3; } >> t/_append")
    append(mount / "t/_append", "c,4\nTotal,4")
    assert [row["s"] for row in rows(mount / "t/_rows")] == ["a", "b", "c"]
    assert "input.skip-last" in mount.sh("echo d,5 | bucketfs append t", succeeds=False)
    assert rows(mount / "t/_rejects") == []
