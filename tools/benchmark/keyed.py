"""Primary keys: upserts beside SQLite's, and more keys than fit in memory."""
import os
import random
import shutil
import subprocess
from array import array
from pathlib import Path
from typing import Iterable

from .measure import Failure, Figure, Sample, bytes_on_disk, check_count, run_timed
from .mount import Mount, count_lines, mounted
from .workspace import Workspace

UPSERTS_PER_KEY = 4
KEYS_PER_ROW = 5

# The import goes through a view, so that SQLite stores each row once, as an upsert.
SQLITE_SCRIPT = [
    "PRAGMA journal_mode = WAL",
    "PRAGMA cache_size = -262144",
    "CREATE TABLE accounts (id INTEGER PRIMARY KEY, version INTEGER, name TEXT)",
    "CREATE TEMP VIEW inlet AS SELECT * FROM accounts",
    "CREATE TEMP TRIGGER upsert INSTEAD OF INSERT ON inlet BEGIN "
    "INSERT INTO accounts VALUES (new.id, new.version, new.name) "
    "ON CONFLICT (id) DO UPDATE SET version = excluded.version, name = excluded.name; END",
    "BEGIN",
    ".import --csv --skip 1 ../upserts.csv inlet",
    "COMMIT",
]
TOTALS = "SELECT count(*), sum(version) FROM accounts"


def _shuffled(count: int) -> "array[int]":
    numbers = array("q", range(count))
    random.Random(1).shuffle(numbers)
    return numbers


def _write_rows(path: Path, keys: Iterable[int]) -> None:
    with path.open("wb") as file:
        file.write(b"id,version,name\n")
        file.writelines(b"%d,%d,name-%d\n" % (key, row, row % 9973) for row, key in enumerate(keys))
        file.flush()
        os.fsync(file.fileno())


def _create_accounts(mount: Mount) -> None:
    mount.sql(
        "CREATE TABLE accounts (id BIGINT, version BIGINT, name STRING, "
        "PRIMARY KEY (id) NOT ENFORCED)"
    )


def _with_sqlite(workspace: Workspace) -> tuple[Sample, list[int]]:
    if not shutil.which("sqlite3"):
        raise Failure("the upserts case needs the sqlite3 command; install it")
    with workspace.scratch() as folder:
        usage = run_timed(["sqlite3", "-bail", "db", *SQLITE_SCRIPT], folder)
        totals = subprocess.check_output(["sqlite3", "-list", "db", TOTALS], cwd=folder)
        sample = Sample(
            "SQLite: .import, ON CONFLICT",
            usage.wall_s,
            usage.cpu_s,
            usage.peak_bytes,
            bytes_on_disk(folder),
            is_baseline=True,
        )
    return sample, [int(total) for total in totals.split(b"|")]


def upserts(workspace: Workspace) -> list[Sample]:
    source = workspace.folder / "upserts.csv"
    if not source.exists():
        _write_rows(source, (number // UPSERTS_PER_KEY for number in _shuffled(workspace.rows)))
    baseline, (keys, versions) = _with_sqlite(workspace)
    with mounted(workspace) as mount:
        _create_accounts(mount)
        mount.append("accounts", source)
        durable = mount.sample("bucketfs: cat, sync")
        mount.flush("accounts")
        flushed = mount.sample("bucketfs: cat, sync, sys.flush")
        found = [row["version"] for row in mount.query("SELECT version FROM accounts")]
    check_count("keys", len(found), keys)
    check_count("the sum of the keys' last versions", sum(found), versions)
    return [durable, flushed, baseline]


def _fill(workspace: Workspace, order: str) -> list[Figure]:
    keys = workspace.rows * KEYS_PER_ROW
    source = workspace.folder / f"keys-{order}.csv"
    if not source.exists():
        _write_rows(source, range(keys) if order == "rising" else _shuffled(keys))
    with mounted(workspace) as mount:
        _create_accounts(mount)
        with mount.watching_anonymous_bytes() as readings:
            mount.append("accounts", source)
            mount.flush("accounts")
        sample = mount.sample(order)
        check_count("keys", count_lines(mount.buckets("accounts")), keys)
    label = f"{keys:,} keys, {order}"
    return [
        Figure(f"{label}: cat, sync, sys.flush s", sample.wall_s, decimals=2),
        Figure(f"{label}: peak anonymous MB", max(readings) / 1e6),
        Figure(f"{label}: peak resident MB", sample.peak_bytes / 1e6),
        Figure(f"{label}: disk MB", sample.disk_bytes / 1e6),
    ]


def many_keys(workspace: Workspace) -> list[Figure]:
    return _fill(workspace, "rising") + _fill(workspace, "random")
