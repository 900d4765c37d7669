"""`bucketfs load`."""

import os
import pty
import signal
import subprocess

import pytest

from harness import column, rows, wait_until


@pytest.fixture
def load(mount):
    (mount.scratch / "a.csv").write_text("id,zip,day\n1,01234,6 Jan 2026\n2,99999,2026-01-07\n")
    (mount.scratch / "b.csv").write_text("id,zip,day\n3.5,5,\n")
    return lambda *words, **keywords: mount.run("bucketfs", "load", "mnt/t", *words, **keywords)


def test_the_same_command_twice_loads_each_row_once(mount, load):
    words = "a.csv b.csv --create --partition-by Day --set bucket.key=zip".split()
    assert load(*words) == "a.csv: loaded 2 rows\nb.csv: loaded 1 row (1 in a NULL partition)\n"
    assert load(*words).count("already loaded") == 2
    assert rows(mount / "t/day=2026-01-06/bucket-0") == [
        {"id": 1.0, "zip": "01234", "day": "2026-01-06"}
    ]
    assert len(mount.query("SELECT * FROM t")) == 3
    source, record = (mount.scratch / "a.csv").stat(), (mount / "t/_load/a.csv").stat()
    assert (record.st_size, record.st_mtime_ns) == (source.st_size, source.st_mtime_ns)


def test_other_content_under_a_name_needs_replace(mount, load):
    load("--create", "--name", "it's", stdin="id,s\n1,x\n2,y\n")
    assert "it's" in load("--name", "it's", stdin="id,s\n3,z\n", succeeds=False)
    assert "1 row in place of 2" in load("-", "--name", "it's", "--replace", stdin="id,s\n3,z\n")
    assert column(mount / "t/bucket-0", "id") == [3]
    assert os.listdir(mount / "t/_load") == ["it's"]


def test_a_failed_first_load_leaves_no_table(mount, load):
    text = "id,s\n1,x\n2,y,extra\n"
    assert "line 3" in load(
        "--create", "--partition-by", "s", "--name", "n", stdin=text, succeeds=False
    )
    assert not (mount / "t").exists()


def test_settings_steer_inference_and_reach_an_existing_table(mount, load):
    text = "id,day\n1,03/04/2015\n"
    assert "input.date-order" in load("--create", "--name", "a", stdin=text, succeeds=False)
    load("--create", "--name", "a", "--set", "input.date-order=dmy", stdin=text)
    load("--create", "--name", "b", "--set", "input.date-order=mdy", stdin=text)
    assert column(mount / "t/bucket-0", "day") == ["2015-04-03", "2015-03-04"]


def test_names_stay_text(mount, load):
    load("--create", "--name", "n", "--partition-by", "mass (g)", stdin="a`b');,mass (g)\nx,2\n")
    load("--name", "m", "--partition-by", "mass (g)", stdin="a`b');,mass (g)\ny,2\n")
    assert mount.query("SELECT * FROM t") == [{"a`b');": text, "mass (g)": 2} for text in "xy"]


def test_what_cannot_be_honoured_is_refused_before_any_row_is_stored(mount, load):
    assert "--create" in load("a.csv", succeeds=False)
    load("a.csv", "--create", "--partition-by", "day")
    for words, cause in [
        ("-", "--name"),
        ("a.csv b.csv --name n", "one FILE"),
        ("a.csv ./a.csv", "same base name"),
        ("a.csv missing.csv", "missing.csv"),
        ("a.csv --name n --partition-by zip", "--partition-by"),
        ("a.csv --name n --partition-by day,zip", "--partition-by"),
        ("a.csv --name n --set bukcet.num=2", "bucket.num"),
    ]:
        assert cause in load(*words.split(), succeeds=False)
    assert os.listdir(mount / "t/_load") == ["a.csv"]


def test_an_interrupt_leaves_nothing_behind(mount, load):
    load("a.csv", "--create")
    child = mount.spawn("bucketfs", "load", "mnt/t", "--name", "n", stdin=subprocess.PIPE)
    child.stdin.write(b"7,1,2026-01-01\n")
    child.stdin.flush()
    wait_until(lambda: len(os.listdir(mount / "t/_load")) == 2, "the upload")
    child.terminate()
    child.stdin.close()
    assert child.wait() == -signal.SIGTERM
    assert os.listdir(mount / "t/_load") == ["a.csv"]
    assert column(mount / "t/bucket-0", "id") == [1, 2]


def test_a_terminal_sees_progress(mount, load):
    ours, theirs = pty.openpty()
    mount.environment["TERM"] = "xterm"
    assert mount.spawn("bucketfs", "load", "mnt/t", "a.csv", "--create", stderr=theirs).wait() == 0
    assert b"#] 100%" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_an_export_with_an_unnamed_index_keeps_it(mount):
    (mount.scratch / "frame.csv").write_text(",tree,age\n0,ash,3\n1,elm,4\n")
    mount.sh('bucketfs load t "$SCRATCH/frame.csv" --create')
    assert (mount / "t/_rows.csv").read_text() == "column1,tree,age\n0,ash,3\n1,elm,4\n"


def test_a_failure_names_its_file_once(mount, load):
    load("a.csv", "--create")
    assert load("b.csv", succeeds=False).startswith("bucketfs: b.csv: line 2: ")
    assert load("b.csv", "--name", "n", succeeds=False).startswith("bucketfs: b.csv: n: line 2: ")


def test_errors_gives_only_the_line_of_the_bad_row(mount, load):
    load("a.csv", "--create")
    load("b.csv", succeeds=False)
    assert " t: b.csv: line 2: " in mount.errors()[-1]


REPORT = "Stock, by tree\n\ntree,version,,\nash,1.10,,x\nelm,2.0,,\n\nSource: own count\n"


def test_create_says_what_it_decided_and_a_dry_run_says_the_same(mount, load):
    (mount.scratch / "r.csv").write_text(REPORT)
    words = ["r.csv", "--create", "--column", "Version:STRING"]
    said = load(*words, "--dry-run")
    assert said.splitlines() == [
        "r.csv: passed over line 1 (a title): Stock, by tree",
        "r.csv: passed over line 7 (a note): Source: own count",
        "r.csv: cells between ',', header on line 3",
        "columns of t:",
        "  tree     STRING",
        "  version  STRING",
        "  column4  STRING",
    ]
    assert not (mount / "t").exists()
    real = mount.run("bash", "-c", 'bucketfs load mnt/t "$@" 2>&1', "-", *words)
    assert real == said + "r.csv: loaded 2 rows\n"
    assert column(mount / "t/_rows", "version") == ["1.10", "2.0"]
    assert "already loaded" in load(*words)
    assert "--column" in load("r.csv", "--create", "--column", "version:INT", succeeds=False)
    assert "exists" in load(*words, "--dry-run", succeeds=False)


def test_a_flag_that_cannot_be_honoured_makes_no_table(mount, load):
    (mount.scratch / "ragged.csv").write_text("a,b\n1,2\n3\n4,5\n")
    for words, cause in [
        ("a.csv --dry-run", "--create"),
        ("a.csv --create --column zap:INT", "zap"),
        ("a.csv --create --column zip", "NAME:TYPE"),
        ("a.csv --create --column zip:DECIMAL(5", "DECIMAL(5"),
        ("a.csv --create --column day:INT", "line 2"),
        ("ragged.csv --create --dry-run", "input.short-rows"),
    ]:
        assert cause in load(*words.split(), succeeds=False)
        assert not (mount / "t").exists()


def test_a_plain_log_becomes_lines_only_when_asked(mount, load):
    log = "May  4 10:00:01 host cron: a, b\nMay  4 10:00:02 host cron: \"c, d\n"
    assert "format" in load("--create", "--name", "n", stdin=log, succeeds=False)
    load("--create", "--name", "n", "--set", "format=text", stdin=log)
    assert column(mount / "t/_rows.jsonl", "line") == log.splitlines()


@pytest.mark.parametrize("count", [3, 50_000])
def test_a_total_is_refused_until_it_is_counted_off(mount, load, count):
    text = "tree,age\n" + "ash,2\n" * count + f"Total,{2 * count}\n"
    assert "input.skip-last" in load("--create", "--name", "n", stdin=text, succeeds=False)
    mount.sql("CREATE TABLE t (tree STRING, age INT)")
    assert "input.skip-last" in load("--name", "n", stdin=text, succeeds=False)
    assert f"loaded {count} rows" in load("--name", "n", "--set", "input.skip-last=1", stdin=text)
