"""Whether the same rows cost more when ten times the writers share them."""
from .measure import Sample, check_count
from .mount import count_lines, mounted
from .single_rows import some_events
from .workspace import EVENT_COLUMNS, Workspace

WRITERS = (16, 160)
WRITERS_PER_TABLE = 4
ROWS = 32_000


def _measure(workspace: Workspace, writers: int, tables: int, syncs: bool) -> Sample:
    source, rows = some_events(workspace, ROWS)
    names = [f"events_{number}" for number in range(tables)]
    inlets = [f"{names[writer % tables]}/_append" for writer in range(writers)]
    flags = ["--sync"] if syncs else []
    with mounted(workspace) as mount:
        mount.sql(";".join(f"CREATE TABLE {name} ({EVENT_COLUMNS})" for name in names))
        mount.step([workspace.build / "tools" / "writers", *flags, source, *inlets])
        sample = mount.sample(
            f"{rows:,} {'synced ' if syncs else ''}writes: {writers} writers, "
            f"{tables} {'table' if tables == 1 else 'tables'}"
        )
        check_count("rows", sum(count_lines(mount.buckets(name)) for name in names), rows)
    return sample


def run(workspace: Workspace) -> list[Sample]:
    return [
        _measure(workspace, writers, writers // WRITERS_PER_TABLE if spread else 1, syncs)
        for syncs in (False, True)
        for spread in (False, True)
        for writers in WRITERS
    ]
