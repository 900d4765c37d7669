"""From just before a row's write() to the return of each follower's read()."""
import multiprocessing
import os
import statistics
import subprocess
import time
from array import array
from pathlib import Path

from .measure import Failure, Figure, check_count
from .mount import Mount, mounted
from .workspace import EVENT_COLUMNS, Workspace

MANY_FOLLOWERS = 200
SPARE_WORKERS_LEAVE_S = 2.5
TIMEOUT_S = 120


def _follow(descriptor: int, rows: int, result: Path) -> None:
    """Each row is the time at which it was written."""
    delays_ns = array("q")
    while len(delays_ns) < rows and (text := os.read(descriptor, 1 << 16)):
        now_ns = time.monotonic_ns()
        delays_ns.extend(now_ns - int(line) for line in text.split())
    result.write_bytes(delays_ns.tobytes())
    time.sleep(TIMEOUT_S)  # exiting now would slow the others' last row


def _write(table: Path, rows: int, pause_s: float) -> None:
    with (table / "_append").open("ab", buffering=0) as inlet:
        for _ in range(rows):
            time.sleep(pause_s)
            inlet.write(b"%d\n" % time.monotonic_ns())


def _collect(results: list[Path], rows: int) -> "array[int]":
    delays_ns = array("q")
    deadline = time.monotonic() + TIMEOUT_S
    for result in results:
        while result.stat().st_size < rows * delays_ns.itemsize:
            if time.monotonic() > deadline:
                raise Failure("a follower did not get every row")
            time.sleep(0.05)
        delays_ns.frombytes(result.read_bytes())
    check_count("rows followed", len(delays_ns), rows * len(results))
    return delays_ns


def _measure(mount: Mount, label: str, followers: int, rows: int, pause_s: float) -> list[Figure]:
    table = mount.root / "times"
    results = [mount.store.parent / f"delays-{number}" for number in range(followers)]
    processes = []
    try:
        for result in results:
            result.write_bytes(b"")
            with (table / "_follow/latest").open("rb", buffering=0) as file:
                process = multiprocessing.get_context("fork").Process(
                    target=_follow, args=(file.fileno(), rows, result)
                )
                process.start()
            processes.append(process)
        time.sleep(SPARE_WORKERS_LEAVE_S)
        waiting_threads = mount.threads()
        _write(table, rows, pause_s)
        busy_threads = mount.threads()
        delays_ns = _collect(results, rows)
    finally:
        for process in processes:
            process.kill()
            process.join()
    percentiles = statistics.quantiles(delays_ns, n=100)
    return [
        Figure(f"{label}: median ms", percentiles[49] / 1e6, decimals=3),
        Figure(f"{label}: p99 ms", percentiles[98] / 1e6, decimals=3),
        Figure(f"{label}: threads while waiting", waiting_threads),
        Figure(f"{label}: threads while rows come", busy_threads),
    ]


def _beside_a_backlog(workspace: Workspace, mount: Mount) -> list[Figure]:
    mount.sql(f"CREATE TABLE events ({EVENT_COLUMNS}) PARTITIONED BY (dt)")
    mount.append("events", workspace.events("csv"))
    mount.flush("events")
    stop = mount.store.parent / "stop"
    script = 'until [ -e "$1" ]; do head -n "$2" events/_follow/earliest || exit; done'
    command = ["sh", "-c", script, "sh", str(stop), str(workspace.rows)]
    with subprocess.Popen(command, cwd=mount.root, stdout=subprocess.DEVNULL) as backlog:
        try:
            figures = _measure(mount, "1 follower, another catching up", 1, 1000, 0.002)
        finally:
            stop.touch()
    if backlog.returncode != 0:
        raise Failure("the follower with a backlog failed")
    return figures


def run(workspace: Workspace) -> list[Figure]:
    with mounted(workspace) as mount:
        (mount.root / "times").mkdir()
        time.sleep(SPARE_WORKERS_LEAVE_S)
        return [
            Figure("no follower: threads", mount.threads()),
            *_measure(mount, "1 follower", 1, 1000, 0.002),
            *_measure(mount, f"{MANY_FOLLOWERS} followers", MANY_FOLLOWERS, 100, 0.03),
            *_beside_a_backlog(workspace, mount),
        ]
