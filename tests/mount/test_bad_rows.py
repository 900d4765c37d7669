"""By default a bad row costs that row only, and its writer is told."""

import contextlib
import errno
import json
import logging
import os
import random
import subprocess

import pytest
from harness import append, column, refused, rows, status, writer

SEED = int(os.environ.get("BFS_SEED", 1))


@pytest.fixture
def table(mount):
    mount.sql("CREATE TABLE t (n INT, s STRING)")
    return mount / "t"


def test_a_write_of_only_bad_rows_fails_and_the_file_goes_on(mount, table):
    with writer(table / "_append") as file:
        file.write(b"1,a\n")
        for _ in range(2):
            with refused(errno.EINVAL):
                file.write(b"x,b\ny,c\n")
        file.write(b"2,d\n")
        os.fsync(file.fileno())
    assert column(table / "_rows", "n") == [1, 2]
    assert "line 2" in mount.errors("t")[0] and "'x'" in mount.errors("t")[0]


def test_any_other_write_succeeds_and_fails_the_next_fsync_or_close_once(table):
    file = writer(table / "_append")
    assert file.write(b"1,a\nx,b\n2,c\n") == 12
    with refused(errno.EINVAL):
        os.fsync(file.fileno())
    os.fsync(file.fileno())
    file.write(b"y,")
    file.write(b"d\n")
    with refused(errno.EINVAL):
        file.close()
    assert column(table / "_rows", "n") == [1, 2]
    assert column(table / "_rejects", "raw") == ["x,b", "y,d"]


def test_only_the_process_that_wrote_the_bad_row_is_told(table):
    file = writer(table / "_append")
    file.write(b"1,a\nx,b\n")
    subprocess.run(["cat"], input=b"2,c\n", stdout=file, check=True)
    with refused(errno.EINVAL):
        file.close()


def test_cat_stores_every_good_row_and_exits_1(mount, table):
    mount.sh('{ seq -f %g,a 99999; echo oops; seq -f %g,b 99999; } > "$SCRATCH/mixed"')
    assert "Invalid argument" in mount.sh('cat "$SCRATCH/mixed" >> t/_append', succeeds=False)
    assert (status(table)["rows"], status(table)["rejects"]) == (199998, 1)
    assert ["line 100000" in line for line in mount.errors("t")] == [True]


@pytest.mark.parametrize(
    "text, bad",
    [
        ('1,a\n2,"b\n3,c\n', '2,"b'),
        ('{"n":1}\n{"n":2,"s":\n{"n":3}\n', '{"n":2,"s":'),
        ('[\n{"n":1}\n{"n":3}\n', "["),
    ],
)
def test_cat_exits_1_after_a_row_that_stays_open(mount, table, text, bad):
    mount.sh("cat | cat >> t/_append", stdin=text, succeeds=False)
    assert column(table / "_rows", "n") == [1, 3]
    assert column(table / "_rejects", "raw") == [bad]


@pytest.mark.parametrize("rest", ['{"n":2}', '{"n":2}\n{"n":3}\n{"n":4}\n'])
def test_a_stray_bracket_among_json_lines_is_one_bad_row(mount, table, rest):
    (table / "_options/input.on-error").write_text("skip")
    mount.run("bucketfs", "append", table, stdin='{"n":1}\n[\n' + rest)
    assert status(table)["rows"] == 1 + rest.count("{")
    assert [(row["line"], row["raw"]) for row in rows(table / "_rejects")] == [(2, "[")]


def test_a_change_of_the_option_applies_to_an_open_file(table):
    with writer(table / "_append") as file:
        (table / "_options/input.on-error").write_text("skip")
        file.write(b"x,a\n")
        (table / "_options/input.on-error").write_text("fail")
        for data in [b"1,a\nx,a\n", b"2,a\n"]:
            with refused(errno.EINVAL):
                file.write(data)
        (table / "_options/input.on-error").write_text("report")
        file.write(b"3,a\n")
    assert column(table / "_rows", "n") == [1, 3]


def test_python_logging_gets_past_bad_rows_that_fill_its_buffer(table, monkeypatch):
    monkeypatch.setattr(logging, "raiseExceptions", False)
    handler = logging.FileHandler(table / "_append")
    for number, bad in enumerate([["x,y"], ["x," + "y" * 4000], ["x," + "y" * 100] * 90]):
        for message in [*bad, f"{number}," + "z" * 500]:
            handler.emit(logging.makeLogRecord({"msg": message}))
    with refused(errno.EINVAL):
        handler.close()
    assert column(table / "_rows", "n") == [0, 1, 2]
    assert 92 <= status(table)["rejects"] <= 94


def good_csv(number, text):
    needs_quotes = any(character in text for character in ',"\n')
    return f'{number},"{text.replace(chr(34), chr(34) * 2)}"' if needs_quotes else f"{number},{text}"


def good_json(number, text):
    return json.dumps({"n": number, "s": text}, indent=1 if number % 5 == 0 else None)


BROKEN_CSV = [b"oops", b"x,y", b"1,2,3", b'7,"open', b'"open,1', b'7,"a"b', b"7,caf\xe9", b'7",x,"y']
BROKEN_JSON = [
    b"oops, again",
    b"[INFO] started",
    b'{"n":7,"s":[',
    b'{"n":7,',
    b'{"n":',
    b'{"n":7,"s":"cut',
    b'{"n":7,"s":{',
    b"{",
    b'{"n":"x"}',
    b'{"s":"caf\xe9"}',
]


@pytest.mark.parametrize("form", [(good_csv, BROKEN_CSV), (good_json, BROKEN_JSON)], ids=["csv", "json"])
def test_good_rows_among_broken_lines_are_exactly_what_is_stored(table, form):
    print("seed", SEED)
    chance = random.Random(SEED)
    spell, broken = form
    good, bad = [], []
    for _ in range(40):
        lines = []
        for _ in range(chance.choice([3, 30, 300])):
            if chance.random() < 0.3:
                bad.append(chance.choice(broken))
                lines.append(bad[-1])
            else:
                text = chance.choice(["plain", "plain", "a, b", 'say "hi"', "two\nlines", "é"])
                good.append({"n": len(good), "s": text})
                lines.append(spell(len(good) - 1, text).encode())
        data = b"".join(line + chance.choice([b"\n", b"\r\n"]) for line in lines)
        file = os.open(table / "_append", os.O_WRONLY | os.O_APPEND)
        longest = chance.choice([2, 40, 4000])
        while data:
            size = chance.randint(1, longest)
            with contextlib.suppress(OSError):
                os.write(file, data[:size])
            data = data[size:]
        with contextlib.suppress(OSError):
            os.close(file)
    assert rows(table / "_rows") == good
    assert column(table / "_rejects", "raw") == [line.decode(errors="replace") for line in bad]
