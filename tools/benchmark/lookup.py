"""One user's events out of them all, through _where/ and by grep on the source."""
import json
import os
import statistics
import subprocess
import time
from pathlib import Path

from .measure import Figure, check_count
from .mount import Mount, mounted
from .workspace import EVENT_COLUMNS, Workspace

USERS = 9
USER_COLUMN = 2


def _choose_users(source: Path) -> list[int]:
    """From evenly spaced rows. Each is looked up once, so no answer comes from a cache."""
    users = []
    with source.open("rb") as file:
        for step in range(USERS):
            file.seek(source.stat().st_size * step // USERS)
            file.readline()
            if line := file.readline():
                users.append(int(line.split(b",")[USER_COLUMN]))
    return list(dict.fromkeys(users))


def _timed_lines(*command: str | Path) -> tuple[float, list[bytes]]:
    """Into a pipe: with /dev/null as its output, grep stops at the first match."""
    started = time.perf_counter()
    output = subprocess.check_output(command, env=os.environ | {"LC_ALL": "C"})
    return time.perf_counter() - started, output.splitlines()


def _row_groups(mount: Mount, user: int) -> tuple[int, int]:
    """Those read, and those in the table."""
    groups = mount.row_groups(f"SELECT * FROM events WHERE user_id = {user}")
    return groups["filter"], groups["partition"]


def _look_up(mount: Mount, source: Path, user: int) -> tuple[float, float, int, int]:
    grep_s, lines = _timed_lines("grep", "-F", f",{user},", source)
    where_s, rows = _timed_lines("cat", mount.root / f"events/_where/user_id={user}")
    check_count(f"rows for user {user}", len(rows), len(lines))
    check_count("other users' rows", sum(json.loads(row)["user_id"] != user for row in rows), 0)
    return grep_s, where_s, *_row_groups(mount, user)


def run(workspace: Workspace) -> list[Figure]:
    source = workspace.events("csv")
    with mounted(workspace) as mount:
        mount.sql(
            f"CREATE TABLE events ({EVENT_COLUMNS}) PARTITIONED BY (dt) WITH ('bucket.num' = '16', "
            "'bucket.key' = 'user_id', 'file-index.bloom-filter.columns' = 'user_id')"
        )
        mount.append("events", source)
        mount.flush("events")
        lookups = [_look_up(mount, source, user) for user in _choose_users(source)]
    grep_s, where_s, read, total = (statistics.median(values) for values in zip(*lookups))
    return [
        Figure("grep -F on the CSV: ms", grep_s * 1000, decimals=1),
        Figure("cat _where/user_id=N: ms", where_s * 1000, decimals=1),
        Figure("times as fast as grep", grep_s / where_s, decimals=1),
        Figure("row groups read", read),
        Figure("row groups in the table", total),
    ]
