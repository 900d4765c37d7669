"""Text into 8 partitions of 16 buckets, beside DuckDB writing the same layout as zstd Parquet."""
import subprocess
from pathlib import Path

from .measure import Sample, bytes_on_disk, check_count, run_timed
from .mount import Mount, count_lines, mounted
from .workspace import EVENT_COLUMNS, EVENT_DAYS, Workspace

BUCKETS = 16

# DuckDB is told the types, as bucketfs is, so that it spends no time guessing them.
DUCKDB_COLUMNS = (
    "{dt: 'VARCHAR', ts: 'TIMESTAMP', user_id: 'BIGINT', region: 'VARCHAR', kind: 'VARCHAR', "
    "url: 'VARCHAR', amount: 'DOUBLE'}"
)
DUCKDB_READERS = {
    "csv": f"read_csv('../events.csv', header = true, auto_detect = false, "
    f"columns = {DUCKDB_COLUMNS})",
    "jsonl": f"read_json('../events.jsonl', format = 'newline_delimited', "
    f"columns = {DUCKDB_COLUMNS})",
}


def create_events(mount: Mount, function: str = "xxh3") -> None:
    mount.sql(
        f"CREATE TABLE events ({EVENT_COLUMNS}) PARTITIONED BY (dt) "
        f"WITH ('bucket.num' = '{BUCKETS}', 'bucket.key' = 'user_id', "
        f"'bucket.function' = '{function}')"
    )


def _with_bucketfs(workspace: Workspace, source: Path) -> list[Sample]:
    with mounted(workspace) as mount:
        create_events(mount)
        mount.append("events", source)
        durable = mount.sample("bucketfs: cat, sync")
        mount.flush("events")
        flushed = mount.sample("bucketfs: cat, sync, sys.flush")
        buckets = mount.buckets("events")
        check_count("buckets", len(buckets), min(EVENT_DAYS, workspace.rows) * BUCKETS)
        check_count("rows in bucketfs", count_lines(buckets), workspace.rows)
    return [durable, flushed]


def with_duckdb(workspace: Workspace, duckdb: Path, reader: str, buckets: bool = True) -> Sample:
    bucket = f", hash(user_id) % {BUCKETS} AS bucket" if buckets else ""
    layout = "PARTITION_BY (dt, bucket)" if buckets else "PER_THREAD_OUTPUT"
    copy = (
        f"COPY (SELECT *{bucket} FROM {reader}) TO 'out' "
        f"(FORMAT parquet, COMPRESSION zstd, {layout})"
    )
    count = "SELECT count(*) FROM 'out/**/*.parquet'"
    with workspace.scratch() as folder:
        usage = run_timed([duckdb, "-c", copy], folder)
        rows = subprocess.check_output([duckdb, "-csv", "-noheader", "-c", count], cwd=folder)
        check_count("rows from DuckDB", int(rows), workspace.rows)
        return Sample(
            "DuckDB: COPY, not synced",
            usage.wall_s,
            usage.cpu_s,
            usage.peak_bytes,
            bytes_on_disk(folder / "out"),
            is_baseline=True,
        )


def run(workspace: Workspace, text_format: str) -> list[Sample]:
    samples = _with_bucketfs(workspace, workspace.events(text_format))
    if workspace.duckdb:
        samples.append(with_duckdb(workspace, workspace.duckdb, DUCKDB_READERS[text_format]))
    return samples
