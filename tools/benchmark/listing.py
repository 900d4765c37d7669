"""ls -l of a partition of 4,096 buckets, each with rows, named from the top of the mount and
from inside. The kernel asks for every part of each file's path, twice."""
import itertools
import subprocess
from pathlib import Path

from .measure import Sample, check_count, median_of
from .mount import Mount, mounted
from .workspace import EVENT_COLUMNS, EVENT_DAYS, Workspace

BUCKETS = 4096
TURNS = 5
PARTITION = "events/dt=2026-01-01"


def _first_day(workspace: Workspace) -> Path:
    path = workspace.folder / "first-day.csv"
    if not path.exists():
        with workspace.events("csv").open("rb") as events, path.open("wb") as file:
            file.writelines(itertools.islice(events, 2 + workspace.rows // EVENT_DAYS))
    return path


def _time_ls(mount: Mount, label: str, inside: bool = False) -> Sample:
    mount.start_afresh()
    mount.step(["env", "-C", PARTITION, "ls", "-l"] if inside else ["ls", "-l", PARTITION])
    return mount.sample(label)


def _check_sizes(mount: Mount) -> None:
    listing = subprocess.check_output(["ls", "-l", PARTITION], cwd=mount.root, text=True)
    sizes = [int(line.split()[4]) for line in listing.splitlines() if " bucket-" in line]
    check_count("buckets", len(sizes), BUCKETS)
    script = f"cat {PARTITION}/_rows | wc -c"
    printed_bytes = int(subprocess.check_output(["sh", "-c", script], cwd=mount.root))
    check_count("bytes", sum(sizes), printed_bytes)


def run(workspace: Workspace) -> list[Sample]:
    with mounted(workspace) as mount:
        mount.sql(
            f"CREATE TABLE events ({EVENT_COLUMNS}) PARTITIONED BY (dt) "
            f"WITH ('bucket.num' = '{BUCKETS}', 'bucket.key' = 'user_id')"
        )
        mount.append("events", _first_day(workspace))
        mount.flush("events")
        fresh = _time_ls(mount, "ls -l, right after the write")
        again = median_of([_time_ls(mount, "ls -l") for _ in range(TURNS)])
        inside = median_of([_time_ls(mount, "ls -l, from inside", True) for _ in range(TURNS)])
        _check_sizes(mount)
    return [fresh, again, inside]
