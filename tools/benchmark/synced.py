"""Many writers that each make every row durable before the next, beside SQLite."""
import subprocess
from pathlib import Path

from .ingest import create_events
from .measure import Sample, bytes_on_disk, check_count, run_timed
from .mount import count_lines, mounted
from .single_rows import INLET, some_events
from .workspace import Workspace

WRITERS = 16
ROWS = 16_000

SQLITE_TABLE = (
    "PRAGMA journal_mode = WAL; CREATE TABLE events "
    "(dt TEXT, ts TEXT, user_id INTEGER, region TEXT, kind TEXT, url TEXT, amount REAL)"
)
# Outside a transaction, each INSERT is one.
SQLITE_OPENING = ".timeout 600000\nPRAGMA synchronous = FULL;\n"
SQLITE_WRITERS = (
    'for script; do sqlite3 -bail db < "$script" & writers+=($!); done; '
    'for writer in "${writers[@]}"; do wait "$writer" || failed=1; done; exit "${failed:-0}"'
)


def _insert(line: str) -> str:
    values = ", ".join("'" + cell.replace("'", "''") + "'" for cell in line.split(","))
    return f"INSERT INTO events VALUES ({values});\n"


def _with_sqlite(workspace: Workspace, source: Path, rows: int) -> Sample:
    lines = source.read_text().splitlines()
    with workspace.scratch() as scripts, workspace.scratch() as folder:
        paths = [scripts / f"{writer}.sql" for writer in range(WRITERS)]
        for writer, path in enumerate(paths):
            path.write_text(SQLITE_OPENING + "".join(map(_insert, lines[writer::WRITERS])))
        subprocess.check_output(["sqlite3", "-bail", "db", SQLITE_TABLE], cwd=folder)
        usage = run_timed(["bash", "-c", SQLITE_WRITERS, "bash", *paths], folder)
        count = ["sqlite3", "-list", "db", "SELECT count(*) FROM events"]
        check_count("rows in SQLite", int(subprocess.check_output(count, cwd=folder)), rows)
        return Sample(
            f"SQLite: {rows:,} transactions",
            usage.wall_s,
            usage.cpu_s,
            usage.peak_bytes,
            bytes_on_disk(folder),
            is_baseline=True,
        )


def run(workspace: Workspace) -> list[Sample]:
    source, rows = some_events(workspace, ROWS)
    with mounted(workspace) as mount:
        create_events(mount)
        mount.step([workspace.build / "tools" / "writers", "--sync", source, *[INLET] * WRITERS])
        sample = mount.sample(f"bucketfs: {rows:,} synced writes")
        check_count("rows", count_lines(mount.buckets("events")), rows)
    return [sample, _with_sqlite(workspace, source, rows)]
