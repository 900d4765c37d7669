"""What each step costs at ten times the buckets or partitions. Each sample is one step alone."""
import itertools
import os
from pathlib import Path

from .measure import Sample, check_count
from .mount import Mount, mounted_twice
from .workspace import EVENT_COLUMNS, Workspace

BUCKETS = (400, 4000)
PARTITIONS = (2_000, 20_000)
MOUNTED_PARTITIONS = (10_000, 100_000)
TENANTS = f"CREATE TABLE events (tenant INT, {EVENT_COLUMNS}) PARTITIONED BY (tenant)"


def _events_with_tenants(workspace: Workspace, rows: int, tenants: int) -> Path:
    """Deals the events out to tenants in turn, so that each write touches most partitions."""
    path = workspace.folder / f"tenants-{rows}-{tenants}.csv"
    if not path.exists():
        with workspace.events("csv").open("rb") as events, path.open("wb") as file:
            file.write(b"tenant," + events.readline())
            lines = enumerate(itertools.islice(events, rows))
            file.writelines(b"%d,%b" % (row % tenants, line) for row, line in lines)
            file.flush()
            os.fsync(file.fileno())
    return path


def _take(mount: Mount, label: str) -> Sample:
    sample = mount.sample(label)
    mount.start_afresh()
    return sample


def _check_table(mount: Mount, rows: int, partitions: int) -> None:
    check_count("rows", mount.query("SELECT count(*) AS n FROM events")[0]["n"], rows)
    listed = (mount.root / "events/_partitions").read_text().splitlines()
    check_count("partitions", len(listed) - 1, partitions)


def _measure(
    workspace: Workspace, label: str, create: str, source: Path, rows: int, partitions: int
) -> list[Sample]:
    samples = []

    def fill(mount: Mount) -> None:
        mount.sql(create)
        mount.append("events", source)
        samples.append(_take(mount, f"{label}: write"))
        mount.flush("events")
        samples.append(_take(mount, f"{label}: flush"))
        count = mount.root.parent / "count"
        script = 'printf "%s\\0" events/*/bucket-* | xargs -0 cat | wc -l > "$1"'
        mount.step(["sh", "-c", script, "sh", count])
        samples.append(_take(mount, f"{label}: read all"))
        check_count("rows read", int(count.read_text()), rows)

    with mounted_twice(workspace, fill) as mount:
        samples.append(mount.sample(f"{label}: mount"))
        _check_table(mount, rows, partitions)
    return samples


def _rows(workspace: Workspace) -> int:
    return max(workspace.rows // 4, 1)


def many_buckets(workspace: Workspace) -> list[Sample]:
    rows = _rows(workspace)
    tenants = min(8, rows)
    source = _events_with_tenants(workspace, rows, tenants)
    samples = []
    for buckets in BUCKETS:
        create = f"{TENANTS} WITH ('bucket.num' = '{buckets}', 'bucket.key' = 'user_id')"
        label = f"{tenants * buckets:,} buckets"
        samples += _measure(workspace, label, create, source, rows, tenants)
    return samples


def many_partitions(workspace: Workspace) -> list[Sample]:
    rows = _rows(workspace)
    samples = []
    for tenants in PARTITIONS:
        source = _events_with_tenants(workspace, rows, tenants)
        label = f"{tenants:,} partitions"
        samples += _measure(workspace, label, TENANTS, source, rows, min(tenants, rows))
    return samples


def _time_mounting(workspace: Workspace, tenants: int) -> Sample:
    source = _events_with_tenants(workspace, tenants, tenants)

    def fill(mount: Mount) -> None:
        mount.sql(TENANTS)
        mount.append("events", source)

    with mounted_twice(workspace, fill) as mount:
        sample = mount.sample(f"{tenants:,} partitions: mount")
        _check_table(mount, tenants, tenants)
    return sample


def mounting(workspace: Workspace) -> list[Sample]:
    """Each partition has a row."""
    return [_time_mounting(workspace, min(count, workspace.rows)) for count in MOUNTED_PARTITIONS]
