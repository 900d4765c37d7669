"""The row groups that a selective filter reads, before and after clustering."""
import statistics
from pathlib import Path

from .measure import Figure, check_count
from .mount import Mount, mounted
from .workspace import EVENT_COLUMNS, Workspace

PROBES = 9
LAYOUTS = [
    ("order", ["user_id"]),
    ("zorder", ["user_id", "amount"]),
    ("hilbert", ["user_id", "amount"]),
]


def _choose_rows(source: Path) -> list[dict[str, str]]:
    """Evenly spaced, so that busy values are asked for as often as they occur."""
    rows = []
    with source.open("rb") as file:
        names = file.readline().decode().strip().split(",")
        for step in range(PROBES):
            file.seek(source.stat().st_size * step // PROBES)
            file.readline()
            if line := file.readline():
                rows.append(dict(zip(names, line.decode().strip().split(","))))
    return rows


def _probe(mount: Mount, column: str, rows: list[dict[str, str]]) -> tuple[float, int]:
    """The mean of the row groups read, and the sum of the rows found."""
    statements = [f"SELECT * FROM events WHERE {column} = {row[column]}" for row in rows]
    groups = statistics.mean(mount.row_groups(statement)["filter"] for statement in statements)
    return groups, sum(len(mount.query(statement)) for statement in statements)


def _measure(workspace: Workspace, strategy: str, columns: list[str]) -> list[Figure]:
    source = workspace.events("csv")
    rows = _choose_rows(source)
    with mounted(workspace) as mount:
        mount.sql(
            f"CREATE TABLE events ({EVENT_COLUMNS}) WITH ('clustering.strategy' = '{strategy}', "
            f"'clustering.columns' = '{','.join(columns)}')"
        )
        mount.append("events", source)
        mount.flush("events")
        before = [_probe(mount, column, rows) for column in columns]
        started_s = mount.sample("").wall_s
        mount.call("ALTER TABLE events SET ('clustering.incremental' = 'true')")
        mount.call("CALL sys.compact('events')")
        figures = [Figure(f"{strategy}: sys.compact s", mount.sample("").wall_s - started_s, 2)]
        after = [_probe(mount, column, rows) for column in columns]
    for column, (read, found), (now_read, now_found) in zip(columns, before, after):
        check_count(f"rows by {column} after clustering", now_found, found)
        figures += [
            Figure(f"{strategy}, {column} = N: row groups before", read, decimals=1),
            Figure(f"{strategy}, {column} = N: row groups after", now_read, decimals=1),
            Figure(f"{strategy}, {column} = N: times fewer", read / now_read, decimals=1),
        ]
    return figures


def run(workspace: Workspace) -> list[Figure]:
    return [figure for layout in LAYOUTS for figure in _measure(workspace, *layout)]
