"""bucketfs backup, and mounting what it makes."""

import os
import subprocess

import pytest
from harness import Mount, append, column, status, wait_until


@pytest.fixture
def restored(command, tmp_path):
    """A second mount, whose store is where the backup goes."""
    (tmp_path / "restored").mkdir()
    with Mount(command, tmp_path / "restored") as other:
        yield other


def back_up(mount, restored, **keywords):
    output = mount.run("bucketfs", "backup", mount.path, restored.store, **keywords)
    if keywords.get("succeeds", True):
        mount.run("bucketfs", "fsck", restored.store)
    return output


def test_a_backup_has_rows_keys_history_consumers_and_loads(mount, orders, restored):
    mount.sql("CREATE TABLE k (id INT, v STRING, PRIMARY KEY (id) NOT ENFORCED)")
    mount.sh(
        """echo a,1,10 >> orders/_append; mkdir orders/_snapshots/first orders/_consumers/job
           echo b,2,20 | bucketfs load orders --name second; echo 1,old >> k/_append
           bucketfs sql . "CALL sys.flush('k')"; echo 1,new >> k/_append
           echo c,3,30 >> orders/_append; echo bad >> orders/_append || true"""
    )
    look = """cat orders/_rows orders/_snapshots/first/_rows orders/_rejects orders/_partitions \
              orders/_consumers/job/lag k/_key/1; ls orders/_load"""
    back_up(mount, restored)
    before = mount.sh(look)
    append(orders / "_append", "d,4,40\n")
    restored.start()
    assert restored.sh(look) == before
    restored.sh("echo 1,newer >> k/_append")
    assert column(restored / "k/_rows", "v") == ["newer"]


def test_a_backup_is_one_moment_while_files_come_and_go(mount, restored):
    mount.remount("memory=4M")
    mount.sh("mkdir first second")
    script = """cd "$MNT"; for ((i = 0; ; i++)); do
                  seq $((i * 2000 + 1)) $((i * 2000 + 2000)) >> first/_append; echo $i >> second/_append
                  ((i % 5)) || bucketfs sql . "CALL sys.flush('first'); CALL sys.compact('first')"
                done"""
    mount.spawn("bash", "-ec", script, stderr=subprocess.DEVNULL)
    for round in range(3):
        wait_until(lambda: status(mount / "second")["rows"] > 10 * (round + 1), "more rows")
        back_up(mount, restored)
        restored.start()
        lines = (restored / "first/bucket-0").read_text().split()
        assert lines == [str(number) for number in range(1, len(lines) + 1)]
        rounds = status(restored / "second")["rows"]
        assert 2000 * rounds <= len(lines) <= 2000 * (rounds + 1)
        restored.stop()
        restored.run("rm", "-r", restored.store)


def test_files_stay_until_a_backup_ends(mount):
    mount.sh("mkdir t; seq 1000 >> t/_append")
    mount.sql("CALL sys.flush('t')")
    with open(mount / "_backup", "rb") as stream:
        assert "a backup under way" in mount.sql("CALL sys.purge('t')", succeeds=False)
        mount.sql("DROP TABLE t")
        assert stream.read().count(b"PAR1") == 2
    wait_until(lambda: not list((mount.store / "data").iterdir()), "the files to go")


def test_a_backup_never_takes_over_the_lake_of_its_original(mount, restored):
    mount.sql("CREATE TABLE t (id INT) WITH ('table.datalake.enabled' = 'true')")
    mount.sql("INSERT INTO t VALUES (1); CALL sys.tier('t')")
    back_up(mount, restored)
    restored.start(f"warehouse={mount.store}/lake")
    assert "another table" in restored.sql("CALL sys.tier('t')", succeeds=False)
    restored.remount()
    restored.sql("CALL sys.tier('t')")
    assert len(list((restored.store / "lake").rglob("*.parquet"))) == 1


def test_a_read_only_store_can_be_backed_up(mount, restored):
    mount.sh("mkdir t; echo row >> t/_append")
    mount.kill()
    mount.start("ro")
    back_up(mount, restored)
    restored.start("ro")
    assert (restored / "t/bucket-0").read_text() == "row\n"


def test_a_backup_that_was_cut_short_does_not_mount(mount, restored):
    mount.sh("mkdir t; seq 1000 >> t/_append")
    mount.sql("CALL sys.flush('t')")
    os.truncate(next((mount.store / "data").iterdir()), 10)
    assert "not a whole backup" in back_up(mount, restored, succeeds=False)
    words = "bucketfs", "mount", restored.store, restored.path
    assert "manifest" in restored.run(*words, succeeds=False)
    assert "not empty" in back_up(mount, restored, succeeds=False)


def test_the_destination_is_outside_the_mount_and_the_store(mount):
    for inside in mount.path / "copy", mount.store / "copy":
        error = mount.run("bucketfs", "backup", mount.path, inside, succeeds=False)
        assert "choose a separate folder" in error


def test_a_url_is_not_taken_for_a_local_folder(mount):
    assert "URL" in mount.run("bucketfs", "backup", mount.path, "s3://bucket/x", succeeds=False)
    assert not (mount.scratch / "s3:").exists()
