"""Processes that write to one open file."""

import os
import sys

import pytest
from harness import column, rows

WITHOUT_PTRACE = ("setpriv", "--bounding-set=-sys_ptrace", "--inh-caps=-sys_ptrace")


@pytest.fixture(params=["ptrace", "no-ptrace"])
def table(unmounted, request):
    if request.param == "no-ptrace" and os.geteuid() != 0:
        pytest.skip("only root can give the daemon fewer capabilities than its writers")
    unmounted.start(prefix=WITHOUT_PTRACE if request.param == "no-ptrace" else ())
    unmounted.sql("CREATE TABLE t (a INT, b INT, s STRING) WITH ('format' = 'csv')")
    return unmounted / "t"


def lines(table):
    return (table / "bucket-0").read_text().splitlines()


def test_buffered_writers_side_by_side_share_a_header_and_never_mix_rows(unmounted, table):
    unmounted.sh(
        """{ echo s,a,b; for a in 1 2 3; do
                 awk -v a=$a 'BEGIN { for (b = 0; b < 5000; b++) print "r" a "_" b "," a "," b }' &
             done; wait; } >> t/_append"""
    )
    expected = [f"{a},{b},r{a}_{b}" for a in (1, 2, 3) for b in range(5000)]
    assert sorted(lines(table)) == sorted(expected)


def test_a_descendant_or_a_successor_continues_a_row(unmounted, table):
    unmounted.sh(
        """{ printf 1,; /bin/echo 2,child; /usr/bin/printf 3,; /usr/bin/printf 4,; echo parent
           } >> t/_append"""
    )
    assert lines(table) == ["1,2,child", "3,4,parent"]


def test_a_shell_that_closes_a_duplicate_keeps_its_row(unmounted, table):
    unmounted.sh(
        """exec 3>> t/_append; cd "$SCRATCH"; mkfifo begun passed
           { printf 1, >&3; echo > begun; read < passed; echo 2,slow >&3; } &
           read < begun; echo 3,4,quick >&3; echo > passed; wait"""
    )
    assert lines(table) == ["3,4,quick", "1,2,slow"]


@pytest.mark.parametrize("threads", [0, 3])
def test_a_killed_process_loses_its_half_row_and_one_that_exits_does_not(unmounted, table, threads):
    (unmounted.scratch / "half.py").write_text(
        f"""import os, sys, threading
for _ in range({threads}):
    threading.Thread(target=threading.Event().wait, daemon=True).start()
os.write(1, sys.argv[1].encode())
os.kill(os.getpid(), 9) if sys.argv[2] == "killed" else os._exit(0)"""
    )
    unmounted.sh(
        f"""half() {{ {sys.executable} "$SCRATCH/half.py" "$@" || true; }}
            {{ half 7 killed; echo 1,2,whole; half 3,4, exits; echo joined; }} >> t/_append"""
    )
    assert lines(table) == ["1,2,whole", "3,4,joined"]
    assert column(table / "_rejects", "raw") == ["7"]
    assert "killed" in rows(table / "_rejects")[0]["reason"]


def test_unreadable_input_fails_only_the_process_that_wrote_it(unmounted, table):
    unmounted.sh(
        r"""exec 3>> t/_append
            if /usr/bin/printf '\037\213\010\377 damaged gzip' >&3; then exit 1; fi
            echo 1,2,after >&3"""
    )
    assert lines(table) == ["1,2,after"]
    assert "gzip" in unmounted.errors("t")[0]
