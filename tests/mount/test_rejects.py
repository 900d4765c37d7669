"""Bad rows, and rows that were never finished."""

import errno
import signal
import subprocess

import pytest
from harness import append, column, refused, rows, status, writer


@pytest.fixture
def table(mount):
    mount.sql("CREATE TABLE t (n INT, s STRING)")
    return mount / "t"


def test_a_bad_row_that_fails_its_writer_is_kept(table):
    append(table / "_options/input.on-error", "fail")
    with refused(errno.EINVAL):
        append(table / "_append", '1,a\nx,"b\nc"\n3,d\n')
    (reject,) = rows(table / "_rejects")
    assert list(reject) == ["time", "line", "reason", "raw"]
    assert (reject["line"], reject["raw"]) == (2, 'x,"b\nc"') and "'x'" in reject["reason"]
    assert column(table / "_rows", "n") == [1]
    assert (table / "_rejects").stat().st_size == len((table / "_rejects").read_bytes())


def test_with_skip_the_writer_goes_on(table):
    append(table / "_options/input.on-error", "skip")
    with writer(table / "_append") as file:
        for data in [b"1,a\nx,b\n3,c\ny", b",d\n5,e\n"]:
            assert file.write(data) == len(data)
    assert column(table / "_rows", "n") == [1, 3, 5]
    assert [(row["line"], row["raw"]) for row in rows(table / "_rejects")] == [
        (2, "x,b"),
        (4, "y,d"),
    ]
    assert status(table)["rejects"] == 2


def test_a_last_row_without_its_newline_is_rejected_when_one_is_required(table):
    append(table / "_options/input.final-newline", "required")
    append(table / "_append", "1,whole\n2,ha")
    assert column(table / "_rows", "s") == ["whole"]
    (reject,) = rows(table / "_rejects")
    assert reject["raw"] == "2,ha" and "input.final-newline" in reject["reason"]


def test_the_half_row_of_a_killed_writer_is_rejected(mount, table):
    script = r'exec 3>> "$MNT/t/_append"; printf "1,whole\n2,ha" >&3; echo; exec sleep 100'
    child = mount.spawn("bash", "-c", script, stdout=subprocess.PIPE)
    child.stdout.readline()
    child.kill()
    assert child.wait() == -signal.SIGKILL
    assert column(table / "_rows", "s") == ["whole"]
    (reject,) = rows(table / "_rejects")
    assert reject["raw"] == "2,ha" and "killed" in reject["reason"]


@pytest.mark.parametrize("flushed", [False, True])
def test_the_cap_keeps_the_newest_and_counts_the_rest_through_a_kill(mount, table, flushed):
    mount.sql("ALTER TABLE t SET ('input.on-error' = 'skip', 'input.rejects.max-size' = '64K')")
    written = [f"bad{n},x" for n in range(3000)]
    with writer(table / "_append") as file:
        file.write(b"0,good\n")
        for start in range(0, len(written), 50):
            file.write("".join(f"{row}\n" for row in written[start : start + 50]).encode())
    if flushed:
        mount.sql("CALL sys.flush('t')")
    text = (table / "_rejects").read_bytes()
    kept = column(table / "_rejects", "raw")
    assert 16 << 10 < len(text) <= 64 << 10 and kept == written[-len(kept) :]
    counts = {"rejects": len(written), "rejects.dropped": len(written) - len(kept)}
    assert counts.items() <= status(table).items()

    mount.kill()
    for restart in [mount.start, mount.remount]:
        restart()
        assert (table / "_rejects").read_bytes() == text
        assert counts.items() <= status(table).items()


def test_a_reason_names_the_option_that_would_let_the_row_in(mount):
    mount.sql("CREATE TABLE lines (line STRING); CREATE TABLE sizes (n INT)")
    for table, row, option, value in [
        ("lines", "GET /a,b", "format", "text"),
        ("sizes", "-", "input.null-values", "-"),
    ]:
        mount.sh(f"echo '{row}' >> {table}/_append", succeeds=False)
        assert option in mount.errors()[-1]
        mount.sh(f"echo {value} > {table}/_options/{option}; echo '{row}' >> {table}/_append")
