"""Many buckets and many partitions: memory and descriptors must not grow with either."""
import os
from pathlib import Path

from .measure import Sample, check_count
from .mount import Mount, count_lines, mounted
from .workspace import EVENT_COLUMNS, EVENT_DAYS, Workspace

BUCKETS = 4096
PARTITIONS = 20_000


def _fill(mount: Mount, source: Path, rows: int, buckets: int) -> list[Sample]:
    mount.append("events", source)
    durable = mount.sample("cat, sync")
    mount.flush("events")
    flushed = mount.sample("cat, sync, sys.flush")
    mount.step(["find", "events", "-name", "bucket-*", "-exec", "cat", "{}", "+"])
    read = mount.sample("cat, sync, sys.flush, read all")
    files = mount.buckets("events")
    check_count("buckets", len(files), buckets)
    check_count("rows", count_lines(files), rows)
    return [durable, flushed, read]


def many_buckets(workspace: Workspace) -> list[Sample]:
    source = workspace.events("csv")
    with mounted(workspace) as mount:
        mount.sql(
            f"CREATE TABLE events ({EVENT_COLUMNS}) PARTITIONED BY (dt) "
            f"WITH ('bucket.num' = '{BUCKETS}', 'bucket.key' = 'user_id')"
        )
        return _fill(mount, source, workspace.rows, min(EVENT_DAYS, workspace.rows) * BUCKETS)


def _events_with_tenants(workspace: Workspace) -> Path:
    """Deals the events out to tenants in turn, so that each write touches most partitions."""
    path = workspace.folder / "tenants.csv"
    if not path.exists():
        with workspace.events("csv").open("rb") as events, path.open("wb") as file:
            file.write(b"tenant," + events.readline())
            file.writelines(b"%d,%b" % (row % PARTITIONS, line) for row, line in enumerate(events))
            file.flush()
            os.fsync(file.fileno())
    return path


def many_partitions(workspace: Workspace) -> list[Sample]:
    source = _events_with_tenants(workspace)
    with mounted(workspace) as mount:
        mount.sql(f"CREATE TABLE events (tenant INT, {EVENT_COLUMNS}) PARTITIONED BY (tenant)")
        return _fill(mount, source, workspace.rows, min(PARTITIONS, workspace.rows))
