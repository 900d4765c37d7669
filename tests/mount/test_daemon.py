"""Starting and stopping."""

import os
import re
import signal

import pytest
from harness import Mount, wait_until, writer

ENDINGS = {
    "umount": lambda mount: mount.run("bucketfs", "umount", mount.path),
    "SIGTERM": lambda mount: os.kill(mount.pid, signal.SIGTERM),
    "fusermount3": lambda mount: mount.run("fusermount3", "-u", mount.path),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_every_way_to_stop_is_clean_and_keeps_the_rows(mount, ending):
    mount.sh("mkdir t; seq 1000 >> t/_append")
    ENDINGS[ending](mount)
    assert mount.wait() == 0
    assert not mount.is_mounted()
    mount.start()
    mount.sh("seq 1000 | cmp - t/bucket-0")


def test_umount_works_while_files_are_open_and_stores_no_half_row(mount):
    (mount / "t").mkdir()
    with pytest.raises(OSError), writer(mount / "t/_append") as file, open(mount / "t/_rows"):
        file.write(b"whole\nha")
        mount.stop()
        file.write(b"lf\n")
    mount.start()
    assert (mount / "t/bucket-0").read_text() == "whole\n"


@pytest.mark.parametrize("second", ["mnt", "elsewhere"])
def test_a_second_mount_fails_naming_the_pid_and_the_first_lives(mount, second):
    assert str(mount.pid) in mount.run("bucketfs", "mount", mount.store, second, succeeds=False)
    assert (mount.store / "daemon.pid").read_text() == f"{mount.pid}\n"
    assert mount.sh("mkdir t; echo alive >> t/_append; cat t/bucket-0") == "alive\n"


def test_umount_clears_a_dead_mount(mount):
    mount.kill()
    assert mount.is_mounted()
    mount.run("bucketfs", "umount", mount.path)
    assert not mount.is_mounted()


def test_the_fstab_form_serves_in_the_foreground(unmounted):
    daemon = unmounted.spawn("bucketfs", unmounted.store, unmounted.path, "-f", "-o", "defaults")
    wait_until((unmounted / "_ctl").exists, "the mount")
    assert int((unmounted.store / "daemon.pid").read_text()) == daemon.pid
    daemon.send_signal(signal.SIGINT)
    assert daemon.wait(30) == 0


@pytest.mark.parametrize("option", ["memroy=1G", "memory=lots", "max.bucket.num=0"])
def test_a_bad_mount_option_is_named_and_nothing_is_mounted(unmounted, option):
    error = unmounted.run("bucketfs", "mount", "store", "mnt", "-o", option, succeeds=False)
    assert option.split("=")[0] in error
    assert not unmounted.is_mounted()


@pytest.mark.parametrize("name", ["catalog", "catalog.prefix", "catalog.token-file"])
def test_a_catalog_option_without_a_catalog_url_is_refused(unmounted, name):
    error = unmounted.run("bucketfs", "mount", "store", "mnt", "-o", f"{name}=x", succeeds=False)
    assert f"mount option {name}" in error


def test_folders_may_have_awkward_names(command, tmp_path):
    scratch = tmp_path / "a b,c\\d"
    scratch.mkdir()
    with Mount(command, scratch) as mount:
        mount.start()
        mount.sh("mkdir t; echo row >> t/_append")
        mount.kill()
        mount.start()
        assert (mount / "t/bucket-0").read_text() == "row\n"


def test_help_names_every_command_and_version_needs_no_mount(unmounted):
    assert {"mount", "umount", "sql"} <= set(unmounted.run("bucketfs", "--help").split())
    assert re.match(r"bucketfs \d+\.\d+\.\d+", unmounted.run("bucketfs", "--version"))


def test_a_mountpoint_that_holds_a_file_is_refused_unless_it_may_be_hidden(unmounted):
    mount = unmounted
    (mount / "syslog").mkdir(parents=True)
    mount.start()
    mount.stop()
    (mount / "syslog/_append").write_text("early\n")
    refusal = mount.run("bucketfs", "mount", mount.store, mount.path, succeeds=False)
    assert "holds the file syslog/_append," in refusal and "-o nonempty" in refusal
    assert not mount.is_mounted()
    mount.start("nonempty")
    assert not (mount / "syslog").exists()
    mount.stop()
    assert (mount / "syslog/_append").read_text() == "early\n"
