"""GROUP BY and JOIN under each plan, with every answer checked against DuckDB's or the plain one.

A time is a whole command's, from its start until it has printed the last row as CSV.
"""
import csv
import math
import subprocess
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Sequence

from .ingest import BUCKETS, DUCKDB_READERS, create_events
from .measure import Failure, Sample, bytes_on_disk, run_timed
from .mount import Mount, mounted
from .workspace import Workspace

USERS = 1_000_000
TIERS = 10
INDEPENDENT = "SETTINGS allow_independent_shard_processing = true"
JOIN = (
    "SELECT u.tier, count(*), sum(e.amount) FROM events e JOIN users u ON e.user_id = u.id "
    "GROUP BY u.tier"
)


@dataclass(frozen=True)
class Answer:
    """Sorted rows of CSV. The last column is a sum of doubles, whose order is not defined."""

    label: str
    rows: list[list[str]]

    def check(self, expected: "Answer") -> None:
        for row, other in zip_longest(self.rows, expected.rows):
            if not (row and other and row[:-1] == other[:-1]) or not math.isclose(
                float(row[-1]), float(other[-1])
            ):
                raise Failure(f"{self.label} gives {row}, but {expected.label} gives {other}")


def _ask(label: str, command: Sequence[str | Path], folder: Path) -> Answer:
    """Also warms the caches for the run that is timed."""
    lines = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    return Answer(label, sorted(csv.reader(lines[1:])))


def _with_bucketfs(mount: Mount, label: str, select: str) -> tuple[Sample, Answer]:
    command: list[str | Path] = [mount.bucketfs, "sql", ".", select, "--format", "csv"]
    answer = _ask(label, command, mount.root)
    mount.start_afresh()
    mount.step(command)
    return mount.sample(label), answer


def _as_parquet(workspace: Workspace, duckdb: Path, table: str, reader: str) -> Path:
    """One zstd file of DuckDB's own making, which it reads faster than one for each bucket."""
    folder = workspace.folder / f"parquet-{table}"
    if not folder.exists():
        folder.mkdir()
        copy = f"COPY (FROM {reader}) TO 'rows.parquet' (COMPRESSION zstd)"
        subprocess.run([duckdb, "-c", copy], cwd=folder, check=True)
    return folder


def _with_duckdb(
    workspace: Workspace, duckdb: Path, readers: dict[str, str], select: str
) -> tuple[Sample, Answer]:
    folders = [_as_parquet(workspace, duckdb, table, reader) for table, reader in readers.items()]
    views = ", ".join(f"{table} AS (FROM 'parquet-{table}/rows.parquet')" for table in readers)
    copy = f"COPY (WITH {views} {select}) TO '/dev/stdout' (FORMAT csv, HEADER)"
    label = "DuckDB on Parquet"
    answer = _ask(label, [duckdb, "-c", copy], workspace.folder)
    usage = run_timed([duckdb, "-c", copy], workspace.folder)
    disk_bytes = sum(map(bytes_on_disk, folders))
    return Sample(label, usage.wall_s, usage.cpu_s, usage.peak_bytes, disk_bytes, True), answer


def _compare(
    workspace: Workspace, mount: Mount, plans: dict[str, str], readers: dict[str, str]
) -> list[Sample]:
    """DuckDB is given the last of the statements, which is the one without any hint."""
    mount.await_rest()
    outcomes = [_with_bucketfs(mount, f"bucketfs: {name}", text) for name, text in plans.items()]
    if workspace.duckdb:
        outcomes.append(_with_duckdb(workspace, workspace.duckdb, readers, [*plans.values()][-1]))
    for _, answer in outcomes[:-1]:
        answer.check(outcomes[-1][1])
    return [sample for sample, _ in outcomes]


def _fill_events(workspace: Workspace, mount: Mount) -> None:
    create_events(mount)
    mount.append("events", workspace.events("csv"))
    mount.sql("CALL sys.compact('events')")


def _group(workspace: Workspace, keys: str, hints: dict[str, str]) -> list[Sample]:
    select = f"SELECT {keys}, count(*), sum(amount) FROM events"
    plans = {name: f"{select} {ending}" for name, ending in hints.items()}
    plans["plain"] = f"{select} GROUP BY {keys}"
    with mounted(workspace) as mount:
        _fill_events(workspace, mount)
        return _compare(workspace, mount, plans, {"events": DUCKDB_READERS["csv"]})


def few_groups(workspace: Workspace) -> list[Sample]:
    hints = {"SHUFFLE BY": "SHUFFLE BY region, kind GROUP BY region, kind"}
    return _group(workspace, "region, kind", hints)


def many_groups(workspace: Workspace) -> list[Sample]:
    hints = {
        "SHUFFLE BY": "SHUFFLE BY user_id GROUP BY user_id",
        "independent shards": f"GROUP BY user_id {INDEPENDENT}",
    }
    return _group(workspace, "user_id", hints)


def _fill_users(workspace: Workspace, mount: Mount) -> None:
    source = workspace.folder / "users.csv"
    if not source.exists():
        rows = (b"%d,tier-%d\n" % (user, user % TIERS) for user in range(USERS))
        source.write_bytes(b"id,tier\n" + b"".join(rows))
    mount.sql(
        "CREATE TABLE users (id BIGINT, tier STRING) "
        f"WITH ('bucket.num' = '{BUCKETS}', 'bucket.key' = 'id')"
    )
    mount.append("users", source)
    mount.sql("CALL sys.compact('users')")


def join(workspace: Workspace) -> list[Sample]:
    plans = {"hash join": f"{JOIN} SETTINGS allow_bucketed_join = false", "bucketed join": JOIN}
    readers = {"events": DUCKDB_READERS["csv"], "users": "read_csv('../users.csv')"}
    with mounted(workspace) as mount:
        _fill_events(workspace, mount)
        _fill_users(workspace, mount)
        return _compare(workspace, mount, plans, readers)
