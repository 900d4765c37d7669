"""Whether time grows in step with the rows while memory stays flat."""
from dataclasses import replace
from typing import Callable

from .ingest import create_events
from .measure import Sample, check_count
from .mount import Mount, count_lines, mounted
from .workspace import Workspace

FACTOR = 10


def _measure(workspace: Workspace, label: str, store: Callable[[Mount], None]) -> Sample:
    with mounted(workspace) as mount:
        create_events(mount)
        store(mount)
        mount.flush("events")
        sample = mount.sample(f"{label}: {workspace.rows:,} rows")
        check_count("rows", count_lines(mount.buckets("events")), workspace.rows)
    return sample


def _both_ways(workspace: Workspace) -> tuple[Sample, Sample]:
    source = workspace.events("csv")
    return (
        _measure(workspace, "_append", lambda mount: mount.append("events", source)),
        _measure(workspace, "_load", lambda mount: mount.load("events", source)),
    )


def run(workspace: Workspace) -> list[Sample]:
    larger = replace(workspace, folder=workspace.folder / "larger", rows=workspace.rows * FACTOR)
    larger.folder.mkdir(exist_ok=True)
    return [sample for pair in zip(_both_ways(workspace), _both_ways(larger)) for sample in pair]
