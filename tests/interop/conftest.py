import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def readers():
    """The folder that holds `duckdb`, and a `python` with pyarrow."""
    if not os.environ.get("BUCKETFS_READERS"):
        pytest.skip("BUCKETFS_READERS does not name a folder with pyarrow's python and duckdb")
    return Path(os.environ["BUCKETFS_READERS"]).resolve(strict=True)
