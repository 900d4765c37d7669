"""Date orders, decimal marks, currencies and encodings, in loads and in streams."""

import datetime
import errno
import gzip
import json
import os
import random

import pytest

from harness import append, refused, rows


def send(mount, data, piece_bytes=1 << 20, name="f"):
    with open(mount / "t/_load/.x", "wb", buffering=0) as upload:
        for at in range(0, len(data), piece_bytes):
            upload.write(data[at : at + piece_bytes])
    os.rename(mount / "t/_load/.x", mount / "t/_load" / name)


def stored(mount):
    return [tuple(row.values()) for row in rows(mount / "t/_rows.jsonl")]


def load(mount, text, *words, **keywords):
    return mount.run("bucketfs", "load", "mnt/t", "--name", "f", *words, stdin=text, **keywords)


@pytest.mark.parametrize("way", ["create", "existing", "rename"])
@pytest.mark.parametrize(
    "text, expected",
    [
        ("d,x\n02/04/2024,1.5\n25/03/2024,2", [("2024-04-02", 1.5), ("2024-03-25", 2)]),
        ("d,x\n02/04/2024,1.5\n03/25/2024,2\n", [("2024-02-04", 1.5), ("2024-03-25", 2)]),
        ('d,x\n2024-01-01,1.234\n2024-01-02,"-2,56"\n', [("2024-01-01", 1234), ("2024-01-02", -2.56)]),
        ("d;x\n1 Jan 2024;1,234\n2 Jan 2024;10.50\n", [("2024-01-01", 1234), ("2024-01-02", 10.5)]),
        ("d;x\n1 Jan 2024;1,234\n2 Jan 2024;7\n", [("2024-01-01", 1.234), ("2024-01-02", 7)]),
        ('d,x\n1 Jan 2024,"$1,234"\n2 Jan 2024,($5.75)\n', [("2024-01-01", 1234), ("2024-01-02", -5.75)]),
        ('{"d":"1/2/2024","x":1.234}\n{"d":"1/13/2024","x":2}\n', [("2024-01-02", 1.234), ("2024-01-13", 2)]),
    ],
)
def test_any_row_of_a_load_settles_its_column(mount, way, text, expected):
    if way != "create":
        mount.sql("CREATE TABLE t (d DATE, x DOUBLE)")
    if way == "rename":
        send(mount, text.encode(), piece_bytes=5)
    else:
        load(mount, text, "--create")
    assert stored(mount) == expected


@pytest.mark.parametrize("on_error", ["fail", "skip"])
@pytest.mark.parametrize(
    "text, option",
    [
        ("d,x\n02/04/2024,1\n25/03/2024,1\n03/26/2024,1\n", "input.date-order"),
        ("d;x\n2024-01-01;1,234\n2024-01-01;1.5\n2024-01-01;1,5\n", "input.decimal-mark"),
    ],
)
def test_a_load_that_shows_both_ways_is_refused(mount, on_error, text, option):
    said = load(mount, text, "--create", succeeds=False)
    assert option in said and "line 4" in said
    mount.sql(f"CREATE TABLE t (d DATE, x DOUBLE) WITH ('input.on-error' = '{on_error}')")
    said = load(mount, text, succeeds=False)
    assert option in said and "line 4" in said
    assert stored(mount) == []


def test_a_load_that_shows_neither_way_names_the_first_ambiguous_line(mount):
    mount.sql("CREATE TABLE t (d DATE, x DOUBLE)")
    said = load(mount, "d,x\n2024-01-01,1\n02/04/2024,1\n03/04/2024,1\n", succeeds=False)
    assert "line 3" in said and "input.date-order" in said


@pytest.mark.parametrize("form", ["plain", "gzip", "utf-16", "json", "keyed"])
def test_a_large_load_reads_each_row_once_wherever_its_columns_are_settled(mount, form):
    """Each column is plain, then ambiguous, then settled, over stretches of its own."""
    seeded = random.Random(form)
    count = 30000
    date_from, date_shown = sorted(seeded.sample(range(count), 2))
    mark_from, mark_shown = seeded.randrange(count - 1), count - 1
    lines, expected = [], []
    for n in range(count):
        day = datetime.date(2024, seeded.randint(1, 12), 25 if n == date_shown else seeded.randint(1, 12))
        amount = seeded.randrange(1000, 999999)
        cells = [n, day.isoformat() if n < date_from else day.strftime("%m/%d/%Y"), str(amount)]
        if n >= mark_from:
            cells[2] = f"{amount:,}".replace(",", ".") + (",0" if n == mark_shown else "")
        if n % 1000 == 500 and n != date_shown:
            cells[0] = "bad"
        else:
            expected.append((n, day.isoformat(), amount))
        lines.append(json.dumps(dict(zip("ndx", cells))) if form == "json" else "\t".join(map(str, cells)))
    data = "\n".join(lines).encode("utf-16" if form == "utf-16" else "utf-8")
    key = ", PRIMARY KEY (n) NOT ENFORCED" if form == "keyed" else ""
    mount.sql(f"CREATE TABLE t (n INT, d DATE, x DOUBLE{key}) WITH ('input.on-error' = 'skip')")
    send(mount, gzip.compress(data) if form == "gzip" else data, piece_bytes=50021)
    assert stored(mount) == expected
    assert [reject["line"] for reject in rows(mount / "t/_rejects")] == [
        n + 1 for n in range(500, count, 1000) if n != date_shown
    ]


@pytest.mark.parametrize("piece_bytes", [1, 7, 1000])
@pytest.mark.parametrize(
    "above, below, options",
    [
        ("", "\nPrices include tax\n", ""),
        ("01/13/2024,1\n", "01/13/2024,1\n", "WITH ('input.skip-first' = '1', 'input.skip-last' = '1')"),
    ],
)
def test_lines_around_the_table_stay_out_across_a_look_ahead(mount, piece_bytes, above, below, options):
    mount.sql(f"CREATE TABLE t (d DATE, x DOUBLE) {options}")
    send(mount, f"{above}x,d\n7,2024-01-01\n1.234,1/2/2024\n5,13/2/2024\n{below}".encode(), piece_bytes)
    assert stored(mount) == [("2024-01-01", 7), ("2024-02-01", 1.234), ("2024-02-13", 5)]


def test_a_column_added_by_a_load_is_filled_across_a_look_ahead(mount):
    mount.sql("CREATE TABLE t (d DATE) WITH ('input.unknown-fields' = 'add')")
    send(mount, b'{"d":"2024-01-01","a":"x"}\n{"d":"1/2/2024"}\n{"b":"y"}\n{"d":"13/2/2024"}\n')
    assert stored(mount) == [
        ("2024-01-01", "x", None),
        ("2024-02-01", None, None),
        (None, None, "y"),
        ("2024-02-13", None, None),
    ]


def test_a_stream_keeps_to_what_it_has_shown_and_the_next_starts_afresh(mount):
    mount.sql("CREATE TABLE t (d DATE, n INT) WITH ('input.on-error' = 'skip')")
    with open(mount / "t/_append", "a", buffering=1) as stream:
        stream.write("25/03/2024,1\n")
        mount.sql("ALTER TABLE t RENAME COLUMN d TO day")
        stream.write("03/26/2024,2\n02/04/2024,3\n")
    append(mount / "t/_append", "02/04/2024,4\n03/26/2024,5\n")
    assert stored(mount) == [("2024-03-25", 1), ("2024-04-02", 3), ("2024-03-26", 5)]
    assert all("input.date-order" in reject["reason"] for reject in rows(mount / "t/_rejects"))


def test_two_currencies_are_refused_as_numbers_and_inferred_as_text(mount):
    text = "n,x\n1,$5.00\n2,€6.00\n"
    load(mount, text, "--create")
    assert stored(mount) == [(1, "$5.00"), (2, "€6.00")]
    mount.sql("DROP TABLE t; CREATE TABLE t (n INT, x DECIMAL(6,2))")
    assert "currency" in load(mount, text, succeeds=False)


def test_two_digit_years_need_their_first_year(mount):
    text = "n,d\n1,13/01/69\n2,1/2/70\n"
    mount.sql("CREATE TABLE t (n INT, d DATE)")
    assert "input.first-year" in load(mount, text, succeeds=False)
    mount.sql("DROP TABLE t")
    load(mount, text, "--create", "--set", "input.first-year=1970")
    assert stored(mount) == [(1, "2069-01-13"), (2, "1970-02-01")]


@pytest.mark.parametrize(
    "encoding, word",
    [("shift_jis", "東京"), ("ISO-2022-JP", "東京"), ("koi8-r", "Омск"), ("latin-1", "Köln"), ("utf-16be", "🌳")],
)
def test_any_encoding_that_iconv_knows_is_read(mount, encoding, word):
    mount.sql(f"CREATE TABLE t (d DATE, s STRING) WITH ('input.encoding' = '{encoding}')")
    mount.remount()
    send(mount, f"2024-01-01,{word}\n1/2/2024,{word}\n13/2/2024,{word}".encode(encoding), piece_bytes=3)
    append(mount / "t/_append", f"2024-03-01,{word}\n".encode(encoding))
    assert stored(mount) == [(day, word) for day in ["2024-01-01", "2024-02-01", "2024-02-13", "2024-03-01"]]


@pytest.mark.parametrize("name", ["klingon", "latin1//IGNORE", "x" * 100])
def test_an_encoding_that_cannot_be_honoured_is_refused_when_it_is_set(mount, name):
    mount.sql("CREATE TABLE t (s STRING)")
    with refused(errno.EINVAL):
        append(mount / "t/_options/input.encoding", name + "\n")
    assert "iconv -l" in mount.errors()[-1]


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be"])
@pytest.mark.parametrize("text", ["n,s\r\n1,a\r\n", '"n","s"\n1,"a"\n', '{"n":1,"s":"a"}\n', '[{"n":1}]'])
def test_utf_16_without_a_mark_is_refused_with_the_option(mount, encoding, text):
    (mount.scratch / "f").write_bytes(text.encode(encoding))
    command = ["bucketfs", "load", "mnt/t", "f", "--create"]
    assert "input.encoding" in mount.run(*command, succeeds=False)
    mount.sql("CREATE TABLE t (n INT, s STRING)")
    assert "input.encoding" in mount.run(*command, succeeds=False)
    mount.run(*command, "--set", f"input.encoding={encoding}")
    assert stored(mount)[0][0] == 1


@pytest.mark.parametrize(
    "text", ["qty;price\n1,234;10.50\n980;3.25\n", "qty\tprice\n1.234\t10\n980\t3,25\n"]
)
def test_no_decimal_mark_is_presumed_against_another_column(mount, text):
    assert "input.decimal-mark" in load(mount, text, "--create", succeeds=False)
    mount.sql("CREATE TABLE t (qty DOUBLE, price DOUBLE)")
    assert "input.decimal-mark" in load(mount, text, succeeds=False)
    assert stored(mount) == []


def test_create_lists_only_the_lines_that_it_passes_over(mount):
    said = load(mount, "name,city\nAnn,Bonn\ncity,name\nUlm,Bo\n", "--create", succeeds=False)
    assert "input.header" in said and "passed over" not in said
    text = "Report,,\n,,\nname,qty,p\na,1,2\nb,5,7\n,,\nNote: provisional,,\n"
    assert "Note: provisional" in load(mount, text, "--create", "--dry-run")
    load(mount, text, "--create")
    assert stored(mount) == [("a", 1, 2), ("b", 5, 7)]
