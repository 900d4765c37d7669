"""Mounting after a kill, with the longest log that the default budget allows."""
import itertools
import random
import time
from typing import Callable, Iterator

from .measure import Figure, bytes_on_disk, check_count
from .mount import Mount, killed_and_mounted_again
from .workspace import Workspace

# With memory=256M, writers wait once this much is unflushed, and a longer log forces a flush.
MOST_UNFLUSHED_BYTES = 160 << 20
LONGEST_LOG_BYTES = 256 << 20
WRITING_S = 40  # in each mount, since a table is flushed after a minute
RESERVE_BASE_BYTES = 8 << 20

COLUMNS = "id BIGINT, version BIGINT, name STRING"
KEYED = f"{COLUMNS}, PRIMARY KEY (id)"
LAYOUT = "'bucket.num' = '16', 'bucket.key' = 'id'"
KEYS = 1 << 22


def _writes(rows_each: int, key_of: Callable[[int], int]) -> Iterator[bytes]:
    for first in itertools.count(0, rows_each):
        rows = range(first, first + rows_each)
        yield b"".join(b"%d,%d,name-%d\n" % (key_of(row), row, row % 9973) for row in rows)


def _is_at_limit(mount: Mount, counts_memory: bool) -> bool:
    """The reserve is as large as the rows that are unflushed."""
    unflushed_bytes = (mount.store / "reserve").stat().st_size - RESERVE_BASE_BYTES
    return bytes_on_disk(mount.store / "log") >= LONGEST_LOG_BYTES or (
        counts_memory and unflushed_bytes >= MOST_UNFLUSHED_BYTES
    )


def _measure(workspace: Workspace, label: str, columns: str, rows_each: int) -> list[Figure]:
    chance = random.Random(1)
    writes = _writes(rows_each, lambda row: chance.randrange(KEYS) if columns == KEYED else row)
    totals = "SELECT count(*) AS rows_kept, sum(version) AS versions FROM t"
    expected: dict[str, int] = {}
    log_bytes = 0

    def fill_log(mount: Mount) -> bool:
        nonlocal log_bytes
        mount.sql(f"CREATE TABLE IF NOT EXISTS t ({columns}) WITH ({LAYOUT})")
        deadline = time.monotonic() + WRITING_S
        with (mount.root / "t/_append").open("ab", buffering=0) as file:
            while not _is_at_limit(mount, counts_memory=columns == KEYED or rows_each == 1):
                if time.monotonic() > deadline:
                    return False
                for text in itertools.islice(writes, 1 + 2000 // rows_each):
                    file.write(text)
        expected.update(mount.query(totals)[0])
        log_bytes = bytes_on_disk(mount.store / "log")
        return True

    with killed_and_mounted_again(workspace, "memory=4G", fill_log) as (mount, seconds):
        for name, found in mount.query(totals)[0].items():
            check_count(name, found, expected[name])
    return [Figure(f"{label}: log, MB", log_bytes / 1e6), Figure(f"{label}: mount, s", seconds, 2)]


def run(workspace: Workspace) -> list[Figure]:
    return [
        *_measure(workspace, "large writes", COLUMNS, 20_000),
        *_measure(workspace, "one-row writes", COLUMNS, 1),
        *_measure(workspace, "large upserts", KEYED, 20_000),
        *_measure(workspace, "one-row upserts", KEYED, 1),
    ]
