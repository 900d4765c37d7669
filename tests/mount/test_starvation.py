"""Clients that stall, or come in floods, beside one that must still be served. The daemon has 64
descriptors."""

import contextlib
import errno
import fcntl
import os
import re
import resource
import select
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import append, column, wait_until, writer
from interop.mocks import S3
from interop.servers import Site, isolate

FEW_DESCRIPTORS = ("prlimit", "--nofile=64")
FLOOD = int(os.environ.get("BFS_OPEN_FILES", 4000))
ROWS = 100_000


@pytest.fixture
def mount(unmounted):
    unmounted.start("memory=8M", FEW_DESCRIPTORS)
    create_tables(unmounted)
    return unmounted


@pytest.fixture
def held(unmounted):
    """Opens files, and keeps them open to the end of the test."""
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    with contextlib.ExitStack() as files:

        def hold(name, flags=os.O_RDONLY):
            file = os.open(unmounted / name, flags)
            files.callback(os.close, file)
            return file

        yield hold
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def create_tables(mount):
    mount.sql(
        """CREATE TABLE t (id BIGINT, pad STRING) WITH ('deletion-vectors.enabled' = 'true');
           CREATE TABLE keyed (id BIGINT, pad STRING, PRIMARY KEY (id))"""
    )
    append(mount / "t/_append", text_of(range(ROWS)))


def text_of(ids):
    return "".join(f"{id},{id:040}\n" for id in ids)


def ask(mount, statements):
    """Starts no process, which would wait in closing the files that other threads are writing."""
    with open(mount / "_ctl", "r+b", buffering=0) as control:
        control.write(f"{statements};".encode())
        return control.read().decode()


def check_files_are_served(mount):
    """Writes more than fits in memory, so that flushes must work too."""
    first = 1 << 40
    with open(mount / "t/_follow/latest", "rb", buffering=0) as follower:
        append(mount / "t/_append", text_of([first]))
        assert str(first).encode() in follower.read(4096)
    append(mount / "t/_append", text_of(range(first + 1, first + 2 * ROWS)))
    append(mount / "keyed/_append", text_of([1]))
    with writer(mount / "t/_append") as file:
        os.fsync(file.fileno())
    assert all(path.stat() for path in (mount / "t").iterdir())
    assert column(mount / "t/_where/id = 7", "id") == [7]


def check_all_is_served(mount):
    check_files_are_served(mount)
    ask(mount, "DELETE FROM t WHERE id = 8; ALTER TABLE t ADD more INT; CALL sys.compact('t')")
    ask(mount, "CREATE TABLE new (id INT); DROP TABLE new")
    sums = ask(mount, "SELECT sum(id) FROM t WHERE id < 10 GROUP BY id % 2")
    assert sorted(re.findall(r"\d+", sums)[:2]) == ["12", "25"]


def test_clients_that_stop_halfway(mount, held):
    for name in "bucket-0", "_rows", "_follow/earliest", "_changelog/earliest", "_where/id > 5":
        assert os.read(held(f"t/{name}"), 100)
    for query in "SELECT * FROM t;", "SELECT count(*) FROM t EMIT ON UPDATE;":
        os.write(control := held("_ctl", os.O_RDWR), query.encode())
    os.write(held("t/_append", os.O_WRONLY | os.O_APPEND), b"-1,half a r")
    os.write(held("keyed/_append", os.O_WRONLY | os.O_APPEND), b"1,half a r")
    os.write(held("t/_load/.upload", os.O_WRONLY | os.O_CREAT), b"-2,a row\n-3,half a r")
    os.write(held("_ctl", os.O_WRONLY), b"DELETE FROM t WHERE")
    check_all_is_served(mount)
    assert os.read(control, 100)
    mount.sql("DROP TABLE t")


def test_sorts_that_nobody_reads_leave_room_for_small_queries(mount, held):
    def stall(rows):
        control = held("_ctl", os.O_RDWR)
        os.write(control, f"SELECT * FROM t WHERE id < {rows} ORDER BY pad DESC;".encode())
        return b"memory" not in os.read(control, 300)

    for rows in 30_000, 3000, 300, 3:
        for _ in range(20):
            if not stall(rows):
                break
    check_all_is_served(mount)


def test_a_consumers_lock_holds_up_only_those_who_ask_for_it(mount, held):
    def take_turn():
        with open(mount / "keyed/_consumers/c/pending") as pending:
            asking.release()
            fcntl.flock(pending, fcntl.LOCK_EX)

    mount.sh("mkdir keyed/_consumers/{c,other}")
    fcntl.flock(holder := held("keyed/_consumers/c/pending"), fcntl.LOCK_EX)
    asking = threading.Semaphore(0)
    with ThreadPoolExecutor(400) as pool:
        waiting = [pool.submit(take_turn) for _ in range(400)]
        try:
            assert all(asking.acquire(timeout=60) for _ in waiting)
            check_all_is_served(mount)
            mount.sh("cd keyed/_consumers/other; flock pending cat pending >/dev/null; echo > commit")
            assert not any(turn.done() for turn in waiting)
        finally:
            fcntl.flock(holder, fcntl.LOCK_UN)
    for turn in waiting:
        turn.result()


def test_a_flood_of_open_files_and_parked_reads(mount, held):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[0] < FLOOD + 1000:
        pytest.skip(f"`ulimit -Hn` does not allow for {FLOOD} open files")
    mount.sh("mkdir quiet; echo first >> quiet/_append")
    with select.epoll() as polled, ThreadPoolExecutor(400) as pool:
        for _ in range(FLOOD // 5):
            held("t/bucket-0")
            held("t/_follow/earliest")
            held("t/_append", os.O_WRONLY | os.O_APPEND)
            held("_ctl", os.O_RDWR)
            polled.register(held("quiet/_follow/latest"), select.EPOLLIN)
        for number in range(100):
            os.write(held(f"keyed/_load/.{number}", os.O_WRONLY | os.O_CREAT), b"1,a\n2,b\n" * 9999)
        parked = [pool.submit(os.read, held("quiet/_follow/latest"), 100) for _ in range(400)]
        try:
            check_all_is_served(mount)
        finally:
            append(mount / "quiet/_append", "second\n")
        assert {read.result() for read in parked} == {b"second\n"}
        wait_until(lambda: len(polled.poll(0, FLOOD)) == FLOOD // 5, "every poll to be woken")


@contextlib.contextmanager
def hanging_lake(mount):
    """Gives an event that is set once the table `tiered` has asked it something."""
    asked, released = threading.Event(), threading.Event()

    def hang(request, serve):
        asked.set()
        released.wait()
        return serve(request)

    with S3() as s3:
        site = Site(s3.url, "lake")
        mount.environment = isolate(mount.environment) | site.environment
        mount.start(f"memory=8M,{site.options}", FEW_DESCRIPTORS)
        create_tables(mount)
        mount.sql(
            """CREATE TABLE tiered (id BIGINT) WITH ('table.datalake.enabled' = 'true');
               CALL sys.tier('tiered'); INSERT INTO tiered VALUES (1)"""
        )
        s3.fail("", "", hang, times=100)
        try:
            yield asked
        finally:
            released.set()
            wait_until(lambda: tier(mount) == 0, "the lake to answer")


def tier(mount):
    try:
        with writer(mount / "_ctl") as control:
            control.write(b"CALL sys.tier('tiered');")
    except OSError as failure:
        return failure.errno
    return 0


def test_statements_that_wait_for_a_lake_that_hangs(unmounted):
    mount = unmounted
    with ThreadPoolExecutor(300) as pool, hanging_lake(mount):
        calls = [pool.submit(tier, mount) for _ in range(300)]
        wait_until(lambda: sum(call.done() for call in calls) == 300 - 64, "the rest to be refused")
        assert "64 statements are waiting for the lake" in mount.errors("tiered")[-1]
        check_all_is_served(mount)
        assert sum(call.done() for call in calls) == 300 - 64
    assert {call.result() for call in calls} == {0, errno.EBUSY}


def test_a_statement_that_waits_for_a_lake_that_hangs_can_be_killed(unmounted):
    mount = unmounted
    with hanging_lake(mount) as asked:
        caller = mount.spawn("bucketfs", "sql", mount.path, "CALL sys.tier('tiered')")
        assert asked.wait(60)
        caller.kill()
        wait_until(lambda: caller.poll() is not None, "the caller to end")
        assert "the statement was stopped" in mount.errors("tiered")[-1]


def test_a_statement_that_hangs_at_its_close_holds_up_only_later_statements(unmounted):
    mount = unmounted
    with ThreadPoolExecutor(400) as pool, hanging_lake(mount) as asked:
        (mount / "_ctl").write_text("CALL sys.tier('tiered')")
        assert asked.wait(60)
        later = [pool.submit(append, mount / "_ctl", "SHOW TABLES;") for _ in range(400)]
        check_files_are_served(mount)
        assert not any(statement.done() for statement in later)
    for statement in later:
        statement.result()
