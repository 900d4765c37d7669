"""What the Debian package holds. `tools/test.sh package` builds and unpacks it for these tests."""

import os
import re
import shutil
import subprocess
import tarfile
from io import BytesIO

import pytest

DOCUMENTS = "usr/share/doc/bucketfs/"
UNIT = "lib/systemd/system/bucketfs@.service"


def output(*words):
    return subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout


@pytest.fixture
def package():
    return os.environ.get("BUCKETFS_PACKAGE") or pytest.skip("run tools/test.sh package")


@pytest.fixture
def unpacked(package, command):
    return command.parents[2]


def test_it_holds_these_files_and_all_are_roots(package):
    with tarfile.open(fileobj=BytesIO(output("dpkg-deb", "--fsys-tarfile", package))) as archive:
        members = [member for member in archive if not member.isdir()]
    assert {(member.uid, member.gid) for member in members} == {(0, 0)}
    held = {member.name[2:]: member.linkname or member.mode for member in members}
    assert {name: what for name, what in held.items() if not name.startswith(DOCUMENTS)} == {
        "usr/bin/bucketfs": 0o755,
        "usr/sbin/mount.bucketfs": "../bin/bucketfs",
        "usr/sbin/mount.fuse.bucketfs": "../bin/bucketfs",
        UNIT: 0o644,
        "usr/share/bash-completion/completions/bucketfs": 0o644,
        "usr/share/man/man1/bucketfs.1.gz": 0o644,
        "usr/share/man/man7/bucketfs.7.gz": 0o644,
        "usr/share/man/man8/mount.bucketfs.8.gz": 0o644,
        "usr/share/man/man8/mount.fuse.bucketfs.8.gz": "mount.bucketfs.8.gz",
    }
    for name in ["copyright", "changelog.gz", "docs/install.md", "examples/example.conf"]:
        assert held[DOCUMENTS + name] == 0o644


def test_it_depends_on_each_library_that_it_links_and_recommends_curl(package, command):
    def names(field):
        text = output("dpkg-deb", "--field", package, field).decode()
        return set(re.findall(r"(?:^|[,|] )([\w.+-]+)", text))

    linked = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", command).decode())
    assert linked
    for library in linked:
        owners = re.findall(r"(?m)^[\w.+-]+", output("dpkg", "-S", f"*/{library}").decode())
        assert names("Depends") & set(owners), library
    assert "fuse3" in names("Depends")
    assert "libcurl4" in names("Recommends") - names("Depends")


def test_the_command_is_stripped(package, command):
    sections = output("readelf", "--sections", "--wide", command).decode()
    assert ".text" in sections and ".symtab" not in sections and ".debug_" not in sections


def test_systemd_finds_no_fault_in_the_unit(unpacked, command, tmp_path):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd is not installed")
    text = (unpacked / UNIT).read_text()
    assert "ExecStart=/usr/bin/bucketfs " in text
    (tmp_path / "bucketfs@.service").write_text(text.replace("/usr/bin/bucketfs", f'"{command}"'))
    words = ["systemd-analyze", "verify", "--man=no", tmp_path / "bucketfs@tables.service"]
    verdict = subprocess.run(words, capture_output=True, text=True)
    assert verdict.returncode == 0 and "bucketfs" not in verdict.stderr, verdict.stderr
