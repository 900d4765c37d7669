"""Every bucket file through cat, beside zstdcat of the same text."""
import shutil
import subprocess
from pathlib import Path

from .ingest import create_events
from .measure import Failure, Sample, check_count, median_of, run_timed
from .mount import Mount, mounted
from .workspace import Workspace

TURNS = 3
CAT = "cat events/*/bucket-*"
SETUP = Path(__file__).resolve().parent.parent / "setup.sh"


def _time_cat(mount: Mount, label: str) -> Sample:
    mount.start_afresh()
    mount.step(["sh", "-c", CAT])
    return mount.sample(label)


def _time_zstdcat(compressed: Path) -> Sample:
    usage = run_timed(["zstdcat", compressed], compressed.parent)
    size_bytes = compressed.stat().st_size
    return Sample("zstdcat", usage.wall_s, usage.cpu_s, usage.peak_bytes, size_bytes, True)


def _shell(script: str, folder: Path, argument: Path) -> str:
    command: list[str | Path] = ["bash", "-o", "pipefail", "-c", script, "bash", argument]
    return subprocess.check_output(command, cwd=folder, text=True)


def _compressed(workspace: Workspace, mount: Mount) -> Path:
    """The text of the first run, at zstd's default level."""
    path = workspace.folder / "buckets.jsonl.zst"
    if not path.exists():
        if shutil.which("zstd") is None:
            subprocess.run([SETUP, "zstd"], check=True)
        _shell(f'{CAT} | zstd -q -T0 -o "$1" && sync "$1"', mount.root, path)
        check_count("rows", int(_shell('zstdcat "$1" | wc -l', mount.root, path)), workspace.rows)
    return path


def run(workspace: Workspace) -> list[Sample]:
    with mounted(workspace) as mount:
        create_events(mount)
        mount.append("events", workspace.events("csv"))
        fresh = _time_cat(mount, "bucketfs: cat, right after the write")
        compressed = _compressed(workspace, mount)
        mount.flush("events")
        mount.await_rest()
        turns = [
            (_time_cat(mount, "bucketfs: cat"), _time_zstdcat(compressed)) for _ in range(TURNS)
        ]
        found = _shell(f"{CAT} | cksum", mount.root, compressed)
        if found != _shell('zstdcat "$1" | cksum', mount.root, compressed):
            raise Failure("cat and zstdcat give different text")
    return [fresh, *(median_of(samples) for samples in zip(*turns))]
