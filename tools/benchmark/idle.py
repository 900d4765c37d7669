"""What a daemon holds, and spends, while nothing is asked of it."""
import time

from .ingest import create_events
from .measure import Figure, check_count
from .mount import Mount, count_lines, mounted
from .workspace import Workspace

WATCH_S = 4  # the daemon takes up to three and a half to tell that it is idle


def _watch(mount: Mount, label: str, seconds: float) -> list[Figure]:
    before_s = mount.daemon_cpu_s()
    time.sleep(seconds)
    share = (mount.daemon_cpu_s() - before_s) / seconds
    return [
        Figure(f"{label}: resident, MB", mount.resident_bytes() / 1e6, 1),
        Figure(f"{label}: CPU, %", 100 * share, 1),
    ]


def run(workspace: Workspace) -> list[Figure]:
    with mounted(workspace) as mount:
        create_events(mount)
        new = _watch(mount, "new store", 1)
        mount.append("events", workspace.events("csv"))
        mount.flush("events")
        check_count("rows", count_lines(mount.buckets("events")), workspace.rows)
        mount.await_rest()
        return new + _watch(mount, "after writing and reading", WATCH_S)
