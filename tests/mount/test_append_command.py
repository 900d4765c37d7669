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


def end(child):
    child.stdin.close()
    assert child.wait(60) == 0, child.stderr.read()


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
    end(child)
    assert rows(mount / "t/_rows") == [{"id": n, "note": note(n), "other": "x"} for n in numbers]
    bad = [] if form == "array" else [f"bad {n};x;y" for n in range(49, 450, 50)]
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


def test_it_says_that_it_skipped_bad_rows(mount):
    mount.sql("CREATE TABLE t (n INT)")
    assert mount.sh("echo 1 | bucketfs append t 2>&1") == ""
    first, last = mount.sh("printf '2\\nx\\n3\\ny' | bucketfs append t 2>&1").splitlines()
    assert "t/_rejects" in first
    assert "2 bad rows" in last
