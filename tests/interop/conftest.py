import os
import shutil
from pathlib import Path

import pytest

pytest.register_assert_rewrite("interop.lake_client", "interop.maintenance")
from interop.lake_client import Lake, Reader
from interop.servers import Seaweed


@pytest.fixture(scope="session")
def readers():
    """The folder that holds `duckdb`, and a `python` with pyarrow."""
    if not os.environ.get("BUCKETFS_READERS"):
        pytest.skip("BUCKETFS_READERS does not name a folder with pyarrow's python and duckdb")
    return Path(os.environ["BUCKETFS_READERS"]).resolve(strict=True)


@pytest.fixture(scope="session")
def lake_readers():
    """By format, started when first needed."""
    started = {}
    yield started
    for reader in started.values():
        reader.close()


@pytest.fixture
def reader(readers, lake_readers, lake_format):
    """Of the format that the test's module gives, in its fixture `lake_format`."""
    if lake_format not in lake_readers:
        lake_readers[lake_format] = Reader(readers, lake_format)
    if error := lake_readers[lake_format].import_error:
        pytest.skip(f"there is no reader for {lake_format}: {error}")
    return lake_readers[lake_format]


@pytest.fixture
def lake(reader, mount, lake_format):
    return Lake(mount, reader, lake_format)


@pytest.fixture(scope="session")
def seaweed(readers, tmp_path_factory):
    if not (readers / "weed").exists():
        pytest.skip("BUCKETFS_READERS has no `weed`, which is in conda-forge's seaweedfs")
    folder = tmp_path_factory.mktemp("seaweed")
    with Seaweed(readers / "weed", folder) as server:
        yield server
    shutil.rmtree(folder)
