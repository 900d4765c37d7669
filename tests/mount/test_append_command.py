"""bucketfs append, while the daemon comes and goes."""

import gzip
import json
import os
import random
import signal
import subprocess

import pytest
from harness import column, rows, status, wait_until

SEED = int(os.environ.get("BFS_SEED", 1))


def start(mount, table="t"):
    pipe = subprocess.PIPE
    return mount.spawn("bucketfs", "append", mount / table, stdin=pipe, stderr=pipe, bufsize=0)


def is_connected(child):
    """Any other descriptor may be the dynamic loader's."""
    listing = subprocess.run(["ls", "-l", f"/proc/{child.pid}/fd"], capture_output=True).stdout
    return b"/_resume" in listing


def end(child, exit_status=0):
    child.stdin.close()
    assert child.wait(60) == exit_status, child.stderr.read()


def note(number):
    return f'line {number}\nand "more"' if number % 7 == 0 else f"note {number}"


def as_csv(numbers):
    """The order of the columns changes twice, so only the right header reads each row rightly."""
    for number in numbers:
        order = ("note", "other", "id") if number // 150 % 2 == 0 else ("other", "note", "id")
        if number % 150 == 0:
            yield ";".join(order) + "\r\n"
        cells = {"id": number, "other": "x", "note": '"' + note(number).replace('"', '""') + '"'}
        yield ";".join(str(cells[name]) for name in order) + "\r\n"
        if number % 50 == 49:
            yield f"bad {number};x;y\r\n"


def as_json_array(numbers):
    yield "[\n"
    for number in numbers:
        row = json.dumps({"id": number, "note": note(number), "other": "x"}, indent=1)
        yield row + (",\n" if number + 1 in numbers else "\n]")


FORMS = {
    "csv": lambda numbers: "".join(as_csv(numbers)).encode(),
    "utf-16": lambda numbers: "".join(as_csv(numbers)).encode("utf-16"),
    "array": lambda numbers: "".join(as_json_array(numbers)).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_no_row_is_lost_or_repeated_across_kills_and_remounts(mount, form):
    print("seed", SEED)
    chance = random.Random(SEED)
    mount.sql("CREATE TABLE t (id BIGINT, note STRING, other STRING)")
    numbers = range(450)
    text = FORMS[form](numbers)
    cuts = [0, *sorted(chance.sample(range(len(text)), 12)), len(text)]
    child = start(mount)
    for first, last in zip(cuts, cuts[1:]):
        child.stdin.write(text[first:last])
        if first == 0:
            wait_until(lambda: is_connected(child), "it to connect")
        if chance.random() < 0.3:
            mount.sql("CALL sys.flush('t')")
        if chance.random() < 0.7:
            mount.kill()
            mount.start()
        else:
            mount.remount()
        if chance.random() < 0.7:  # it syncs as soon as it is back, and lets go of what it held
            mount.sh("sleep 0.15")
    bad = [] if form == "array" else [f"bad {n};x;y" for n in range(49, 450, 50)]
    end(child, exit_status=1 if bad else 0)
    assert rows(mount / "t/_rows") == [{"id": n, "note": note(n), "other": "x"} for n in numbers]
    assert column(mount / "t/_rejects", "raw") == bad


def test_sums_of_an_aggregating_table_count_each_row_once(mount):
    mount.sql(
        """CREATE TABLE t (id INT, n BIGINT, PRIMARY KEY (id) NOT ENFORCED)
           WITH ('table.merge-engine' = 'aggregation', 'fields.n.agg' = 'sum')"""
    )
    child = start(mount)
    for round in range(1, 5):
        child.stdin.write(b"1,1\n" * 1000)
        wait_until(lambda: column(mount / "t/_rows", "n") == [1000 * round], "the rows")
        mount.kill()
        mount.start()
    child.stdin.write(b"1,1")
    end(child)
    assert column(mount / "t/_rows", "n") == [4001]


def test_rows_that_the_log_lost_are_sent_again(mount):
    mount.sql("CREATE TABLE t (id BIGINT)")
    mount.remount("sync_interval=1h")
    log = max((mount.store / "log").iterdir())
    before = log.read_bytes()
    child = start(mount)
    child.stdin.write(b"1\n2\n")
    wait_until(lambda: status(mount / "t")["rows"] == 2, "the rows")
    child.send_signal(signal.SIGSTOP)
    mount.kill()
    if log.read_bytes()[:1024] != before[:1024]:
        pytest.skip("the machine was so slow that the rows were synced")
    log.write_bytes(before)
    mount.start()
    assert status(mount / "t")["rows"] == 0
    child.send_signal(signal.SIGCONT)
    end(child)
    assert column(mount / "t/_rows", "id") == [1, 2]


def test_much_input_and_a_wide_table(mount):
    mount.sql(f"CREATE TABLE t (id BIGINT, {', '.join(f'c{i} INT' for i in range(500))})")
    mount.sh("""seq 5000 | sed 's/.*/{"id":&}/' | bucketfs append t""")
    mount.sh("mkdir lines; seq 300000 | bucketfs append lines; seq 300000 | cmp - lines/bucket-0")
    assert mount.query("SELECT count(*) AS n, sum(id) AS s FROM t") == [{"n": 5000, "s": 12502500}]


def test_a_signal_stores_whole_rows_and_rejects_half_a_row(mount):
    mount.sql("CREATE TABLE t (id BIGINT)")
    child = start(mount)
    child.stdin.write(b"1\n2\n345")
    wait_until(lambda: status(mount / "t")["rows"] == 2, "the rows")
    child.terminate()
    assert child.wait(60) == -signal.SIGTERM
    assert column(mount / "t/_rows", "id") == [1, 2]
    assert column(mount / "t/_rejects", "raw") == ["345"]


def test_what_waiting_cannot_mend_ends_it(mount):
    mount.sql("CREATE TABLE t (id BIGINT)")
    assert "a table that exists" in mount.sh("echo 1 | bucketfs append none", succeeds=False)
    (mount.scratch / "rows.gz").write_bytes(gzip.compress(b"1\n"))
    assert "zcat" in mount.sh("bucketfs append t < $SCRATCH/rows.gz", succeeds=False)
    mount.sh("echo 1 > t/_resume", succeeds=False)
    assert "write rows to _append" in mount.errors("t")[-1]

    child = start(mount)
    child.stdin.write(b"1\n")
    wait_until(lambda: status(mount / "t")["rows"] == 1, "the row")
    mount.sql("DROP TABLE t")
    child.stdin.write(b"2\n")
    assert child.wait(60) == 1


@pytest.mark.parametrize("on_error, exit_status", [("report", 1), ("fail", 1), ("skip", 0)])
def test_it_goes_on_after_bad_rows_and_says_so(mount, on_error, exit_status):
    mount.sql(f"CREATE TABLE t (n INT) WITH ('input.on-error' = '{on_error}')")
    assert mount.sh("echo 1 | bucketfs append t 2>&1") == ""
    said = mount.sh("printf '2\\nx\\n3\\ny' | bucketfs append t 2>&1 && echo 0 || echo $?")
    first, last, ended = said.splitlines()
    assert "t/_rejects" in first and "2 bad rows" in last and int(ended) == exit_status
    assert column(mount / "t/_rows", "n") == [1, 2, 3]


def test_it_never_goes_on_into_another_table_of_the_same_name(mount):
    mount.sql("CREATE TABLE t (n INT)")
    child = start(mount)
    child.stdin.write(b"1\n")
    wait_until(lambda: status(mount / "t")["rows"] == 1, "the row")
    mount.sql("ALTER TABLE t RENAME TO old; CREATE TABLE t (n INT)")
    child.stdin.write(b"2\n")
    wait_until(lambda: status(mount / "old")["rows"] == 2, "the row to follow its table")
    mount.kill()
    mount.start()
    child.stdin.write(b"3\n")
    assert child.wait(60) == 1 and b"another table" in child.stderr.read()
    assert status(mount / "t")["rows"] == 0


@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (n)"])
def test_many_rows_behind_a_stray_quote_are_stored_once_through_a_kill(mount, key):
    unused = "".join(f", c{i} BIGINT" for i in range(200))
    mount.sql(f"CREATE TABLE t (n INT, s STRING{unused}{key})")
    child = start(mount)
    child.stdin.write(b'n,s\n0,"oops\n' + b"".join(b"%d,x\n" % n for n in range(1, 20000)))
    child.stdin.write(b'20000,"x"\n')
    wait_until(lambda: status(mount / "t")["rows"] == 20000, "the rows")
    mount.kill()
    mount.start()
    end(child, exit_status=1)
    counts = mount.query("SELECT count(*) AS rows, sum(n) AS total FROM t")
    assert counts == [{"rows": 20000, "total": 20000 * 20001 // 2}]
    assert column(mount / "t/_rejects", "raw") == ['0,"oops']


def test_an_update_that_a_kill_cuts_in_two_keeps_the_other_columns(mount):
    mount.sql("CREATE TABLE t (id INT, a INT, big STRING, PRIMARY KEY (id))")
    child = start(mount)
    child.stdin.write(b'{"id":1,"big":"kept"}\n{"_change_type":"-U","id":1}\n')
    wait_until(lambda: status(mount / "t")["rows"] == 1, "the row")
    mount.kill()
    mount.start()
    child.stdin.write(b'{"_change_type":"+U","id":1,"a":2}\n')
    end(child)
    assert rows(mount / "t/_rows") == [{"id": 1, "a": 2, "big": "kept"}]
