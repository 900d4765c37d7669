"""The programs under test, and the input that cases share."""
import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator

EVENT_DAYS = 8
EVENT_COLUMNS = (
    "dt STRING, ts TIMESTAMP(3), user_id BIGINT, region STRING, kind STRING, url STRING, "
    "amount DOUBLE"
)


@dataclass(frozen=True)
class Workspace:
    folder: Path
    build: Path
    duckdb: Path | None
    rows: int

    @property
    def bucketfs(self) -> Path:
        return self.build / "tools" / "bucketfs"

    def events(self, text_format: str) -> Path:
        """The events as "csv" or "jsonl": made on first use, cached, and with no dirty pages."""
        path = self.folder / f"events.{text_format}"
        if not path.exists():
            with path.open("wb") as file:
                command = [str(self.build / "tools" / "events"), text_format, str(self.rows)]
                subprocess.run(command, stdout=file, check=True)
                os.fsync(file.fileno())
        return path

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.folder) as name:
            yield Path(name)
