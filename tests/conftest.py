"""Fixtures for every pytest suite. $BUCKETFS names the command under test."""

import os
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")
from harness import Mount, adopt_orphans


@pytest.fixture(scope="session")
def command():
    if not os.environ.get("BUCKETFS"):
        pytest.exit("set BUCKETFS to the built command, or run tools/test.sh mount", returncode=2)
    adopt_orphans()
    return Path(os.environ["BUCKETFS"]).resolve(strict=True)


@pytest.fixture
def unmounted(command, tmp_path):
    """A Mount that the test starts itself."""
    with Mount(command, tmp_path) as scratch:
        yield scratch


@pytest.fixture
def mount(unmounted):
    """An empty store, mounted."""
    unmounted.start()
    return unmounted


@pytest.fixture
def orders(mount):
    """The folder of an empty table, partitioned by dt and hashed by id into two buckets."""
    mount.sql(
        """CREATE TABLE orders (dt STRING, id BIGINT, amount INT) PARTITIONED BY (dt)
                 WITH ('bucket.num' = '2', 'bucket.key' = 'id')"""
    )
    return mount / "orders"
