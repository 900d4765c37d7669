"""The man pages name everything that the code's tables declare."""

import re
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PACKAGING = ROOT / "tools/package"

# A page, the sources of what it must name, and the pattern that finds the names there.
DECLARED = [
    ("bucketfs.1", "tools/command/*.c", r'bfs_command_\w+ = \{\s+\.name = "(\w+)"'),
    ("bucketfs.1", "fs/service/**/*.c", r'"((?:AWS|CURL)_[A-Z0-9_]+)"'),
    ("bucketfs.7", "fs/mount/entries.c", r'\.name = "([^"]+)"'),
    ("bucketfs.7", "fs/sql/run_call.c", r'\{ "(\w+)",[^}]*\.run ='),
    ("mount.bucketfs.8", "tools/command/mount_options.c", r'\{ "([a-z_.-]+)",'),
]


def render(mount, page):
    """The page as text. A warning from groff is a failure."""
    mount.run(sys.executable, PACKAGING / "manual.py", "bucketfs", PACKAGING / f"{page}.in", page)
    assert mount.run("sh", "-c", f"groff -man -Tutf8 -ww -z {page} 2>&1") == ""
    return mount.run("groff", "-man", "-Tascii", "-P-cbou", page)


def missing(names, text):
    assert names
    return [name for name in names if not re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)]


@pytest.mark.parametrize("page, sources, pattern", DECLARED)
def test_a_page_names_what_the_code_declares(unmounted, page, sources, pattern):
    names = [name for path in ROOT.glob(sources) for name in re.findall(pattern, path.read_text())]
    assert missing(names, render(unmounted, page)) == []


def test_every_table_option_is_in_the_manual(mount, orders):
    names = [path.name for path in (orders / "_options").iterdir()]
    assert missing(names, render(mount, "bucketfs.7")) == []
