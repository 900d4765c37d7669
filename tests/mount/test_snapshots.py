"""_snapshots/ shows the table as it was, for as long as retention or a tag says."""

import datetime
import errno
import os
import random

import pytest
from harness import append, refused, status, wait_until

DELETES = "'format' = 'csv', 'deletion-vectors.enabled' = 'true'"


def create(mount, options="", columns="id INT, name STRING", partitions=""):
    options = f"{DELETES}, {options}" if options else DELETES
    mount.sql(f"CREATE TABLE t ({columns}) {partitions} WITH ({options})")
    return mount / "t"


def present(table):
    return table / "_snapshots" / str(status(table)["seq"])


def listed(table):
    return set(os.listdir(table / "_snapshots"))


def files(folder):
    """The text of each bucket file, whose size is checked on the way."""
    found = {}
    for path in sorted(folder.glob("dt=*/bucket-*")) + sorted(folder.glob("bucket-*")):
        size = path.stat().st_size
        found[str(path.relative_to(folder))] = text = path.read_text()
        assert size == len(text), path
    return found


def lines(texts):
    return sorted("".join(texts.values()).splitlines())


def restart(mount):
    mount.kill()
    mount.start()


@pytest.mark.parametrize("keyed", [False, True])
@pytest.mark.parametrize("seed", [1, 2])
def test_every_snapshot_keeps_the_bytes_that_the_table_had(mount, keyed, seed):
    chance = random.Random(seed)
    key = ", PRIMARY KEY (dt, id) NOT ENFORCED" if keyed else ""
    options = "'format' = 'csv'" if keyed else DELETES
    mount.sql(
        f"""CREATE TABLE t (dt STRING, id INT, name STRING{key}) PARTITIONED BY (dt)
            WITH ({options}, 'bucket.num' = '2')"""
    )
    table = mount / "t"
    seen = {present(table): files(table)}
    for step in range(50):
        action = chance.choice(["add"] * 5 + ["delete", "delete", "back", "upkeep", "kill"])
        if action == "add":
            ids = chance.sample(range(30), chance.randint(1, 8))
            rows = (f"{chance.choice('abc')},{n},{'x' * n}{step}\n" for n in ids)
            append(table / "_append", "".join(rows))
        elif action == "delete":
            mount.sql(f"DELETE FROM t WHERE id % 5 = {chance.randrange(5)}")
        elif action == "back":
            target = chance.choice(list(seen))
            mount.sql(f"CALL sys.rollback_to('t', '{target.name}')")
            assert lines(files(table)) == lines(seen[target]), step
        elif action == "upkeep":
            mount.sql(f"CALL sys.{chance.choice(['flush', 'compact'])}('t')")
        else:
            restart(mount)
        seen[present(table)] = files(table)
        snapshot = chance.choice(list(seen))
        assert files(snapshot) == seen[snapshot], step
    restart(mount)
    assert listed(table) == {snapshot.name for snapshot in seen}
    for snapshot, expected in seen.items():
        assert files(snapshot) == expected, snapshot


def test_a_size_is_not_taken_from_as_many_other_dead_rows(mount):
    table = create(mount)
    append(table / "_append", "1,a\n")
    before = present(table)
    append(table / "_append", "2,much longer\n")
    mount.sql("DELETE FROM t WHERE id = 1")
    assert files(table) == {"bucket-0": "2,much longer\n"}
    assert files(before) == {"bucket-0": "1,a\n"}


def test_a_snapshot_has_the_definition_and_views_of_its_time(mount):
    table = create(mount)
    append(table / "_append", "1,ash\n2,elm\n")
    schema = (table / "_schema").read_text()
    mount.sh("mkdir t/_snapshots/v1; echo jsonl > t/_options/format; echo 3,oak >> t/_append")
    mount.sh("echo 1 > t/_options/snapshot.num-retained.min")
    mount.sh("echo 1 > t/_options/snapshot.num-retained.max")
    files(table)
    mount.remount()
    snapshot = table / "_snapshots/v1"
    assert sorted(os.listdir(snapshot)) == ["_partitions", "_schema", "bucket-0"]
    assert files(snapshot) == {"bucket-0": "1,ash\n2,elm\n"}
    assert (snapshot / "_schema").read_text() == schema
    assert (snapshot / "_rows.csv").read_text() == "id,name\n1,ash\n2,elm\n"
    assert (snapshot / "_where/id>1").read_text() == "2,elm\n"


def test_a_time_means_the_last_commit_by_then(mount):
    table = create(mount)
    times = []
    for number in range(600):
        append(table / "_append", f"{number},x\n")
        times.append(datetime.datetime.now(datetime.timezone.utc).isoformat())
        if number == 550:
            mount.sql("CALL sys.flush('t')")
    for number in [0, 255, 256, 550, 551, 599]:
        assert len(lines(files(table / "_snapshots" / times[number]))) == number + 1
    assert not (table / "_snapshots/2001-01-01T00:00:00Z").exists()


def test_the_listing_has_the_newest_thousand_and_all_tags(mount):
    table = create(mount)
    (table / "_snapshots/empty").mkdir()
    for number in range(1100):
        append(table / "_append", f"{number},x\n")
    assert listed(table) == {"1", "empty"} | {str(seq) for seq in range(102, 1102)}
    assert files(table / "_snapshots/2") == {"bucket-0": "0,x\n"}
    assert not (table / "_snapshots/0").exists()
    assert not (table / "_snapshots/1102").exists()


def test_nothing_in_a_snapshot_can_be_changed(mount):
    table = create(mount, columns="dt STRING, id INT", partitions="PARTITIONED BY (dt)")
    append(table / "_append", "a,1\n")
    snapshot = present(table)
    for change in [
        lambda: append(snapshot / "dt=a/bucket-0", "a,2\n"),
        lambda: append(snapshot / "_append", "a,2\n"),
        lambda: append(snapshot / "dt=a/_append", "a,2\n"),
        lambda: (snapshot / "_schema").write_text("x INT"),
        lambda: os.truncate(snapshot / "_schema", 0),
        lambda: (snapshot / "dt=b").mkdir(),
        lambda: (snapshot / "dt=a").rmdir(),
        lambda: (snapshot / "dt=a").rename(snapshot / "dt=b"),
        lambda: (snapshot / "dt=a/bucket-0").unlink(),
    ]:
        with refused(errno.EROFS):
            change()
    assert "a snapshot can only be read" in mount.errors("t")[-1]
    assert files(snapshot) == files(table) == {"dt=a/bucket-0": "a,1\n"}


def test_inode_numbers_are_a_snapshots_own_and_last(mount):
    table = create(mount)
    mount.sh("echo 1,a >> t/_append; mkdir t/_snapshots/v1")
    paths = [table, present(table), table / "_snapshots/v1", table / "_snapshots/1"]
    paths += [folder / "bucket-0" for folder in paths]
    numbers = [path.stat().st_ino for path in paths]
    assert len(set(numbers)) == len(paths)
    mount.sql("DELETE FROM t")
    mount.remount()
    assert [path.stat().st_ino for path in paths[5:]] == numbers[5:]


def test_a_tag_is_neither_an_id_nor_a_time(mount):
    snapshots = create(mount) / "_snapshots"
    for name in ["99", "2001-01-01T00:00:00Z", ".hidden"]:
        with refused(errno.EINVAL):
            (snapshots / name).mkdir()
    with refused(errno.EPERM):
        (snapshots / "1").rmdir()
    assert os.listdir(snapshots) == ["1"]


def test_expiry_spares_the_newest_and_the_tagged(mount):
    table = create(mount, "'snapshot.num-retained.min' = '2', 'snapshot.time-retained' = '0s'")
    mount.sh("echo 1,ash >> t/_append; mkdir t/_snapshots/kept")
    mount.sql("DELETE FROM t")
    for number in range(4):
        append(table / "_append", f"{number},x\n")
    wait_until(lambda: listed(table) == {"2", "kept", "6", "7"}, "expiry")
    mount.sql("CALL sys.compact('t')")
    restart(mount)
    assert not (table / "_snapshots/5").exists()
    assert files(table / "_snapshots/kept") == {"bucket-0": "1,ash\n"}
    assert files(table / "_snapshots/2") == {"bucket-0": "1,ash\n"}
    (table / "_snapshots/kept").rmdir()
    assert listed(table) == {"6", "7"}


def test_the_most_snapshots_holds_at_once_and_is_no_less_than_the_fewest(mount):
    table = create(mount, "'snapshot.num-retained.min' = '2', 'snapshot.num-retained.max' = '3'")
    for number in range(5):
        append(table / "_append", f"{number},x\n")
    assert listed(table) == {"4", "5", "6"}
    with refused(errno.EINVAL):
        append(table / "_options/snapshot.num-retained.max", "1\n")
    assert "snapshot.num-retained.min" in mount.errors("t")[-1]


def test_a_dropped_partition_leaves_no_snapshot_without_its_rows(mount):
    table = create(mount, columns="dt STRING, id INT", partitions="PARTITIONED BY (dt)")
    mount.sh("cd t; echo a,1 >> _append; mkdir _snapshots/before")
    mount.sh("cd t; echo b,2 >> _append; mkdir _snapshots/after dt=c; rmdir dt=c")
    assert {"1", "2", "3", "4", "5"} <= listed(table)
    drop = "ALTER TABLE t DROP PARTITION (dt = 'b')"
    assert "'after'" in mount.sql(drop, succeeds=False)
    assert lines(files(table)) == ["a,1", "b,2"]
    (table / "_snapshots/after").rmdir()
    mount.sql(drop)
    assert listed(table) == {"2", "before", "6"}
    assert lines(files(table / "_snapshots/before")) == ["a,1"]


def test_a_reader_finishes_a_snapshot_whose_table_is_dropped(mount):
    table = create(mount)
    append(table / "_append", "1,ash\n")
    mount.sql("CALL sys.flush('t')")
    with open(present(table) / "bucket-0") as reader:
        mount.sql("DROP TABLE t")
        assert reader.read() == "1,ash\n"
    wait_until(lambda: not os.listdir(mount.store / "data"), "the file to go")


def test_a_snapshot_that_was_looked_at_keeps_no_replaced_file(mount):
    table = create(mount)
    for number in range(3):
        append(table / "_append", f"{number},x\n")
        mount.sql("CALL sys.flush('t')")
    snapshot = present(table)
    expected = files(snapshot)
    mount.sql("CALL sys.compact('t')")
    wait_until(lambda: len(os.listdir(mount.store / "data")) == 1, "the old files to go")
    assert files(snapshot) == expected


def test_rollback_puts_rows_back_in_their_buckets_in_order(mount):
    table = create(mount, "'bucket.num' = '3'")
    for number in range(12):
        append(table / f"bucket-{number % 3}", f"{number},x\n")
    snapshot, expected = present(table), files(table)
    mount.sql("DELETE FROM t WHERE id > 3; INSERT INTO t VALUES (99, 'later')")
    undone = present(table)
    mount.sql(f"CALL sys.rollback_to('t', '{snapshot.name}')")
    assert files(table) == expected
    assert lines(files(undone)) == ["0,x", "1,x", "2,x", "3,x", "99,later"]


def test_rollback_needs_no_deletion_vectors(mount):
    mount.sh("mkdir t; echo one >> t/_append; mkdir t/_snapshots/v1; echo two >> t/_append")
    mount.sql("CALL sys.rollback_to('t', 'v1')")
    assert files(mount / "t") == {"bucket-0": "one\n"}


def test_each_commit_is_listed_with_its_rows_however_it_was_stored(mount):
    mount.sql("CREATE TABLE t (id INT, name STRING, PRIMARY KEY (id) NOT ENFORCED)")
    append(mount / "t/_append", "1,a\n2,b\n3,c\n")
    mount.sql("DELETE FROM t WHERE id < 3")
    append(mount / "t/_append", "3,d\n4,e\n")
    commits = mount.query("SHOW SNAPSHOTS t")
    counts = [(commit["added_rows"], commit["deleted_rows"]) for commit in commits]
    assert counts == [(0, 0), (3, 0), (0, 2), (2, 1)]
    restart(mount)
    assert mount.query("SHOW SNAPSHOTS t") == commits
    mount.remount()
    assert mount.query("SHOW SNAPSHOTS t") == commits


def test_rollback_keeps_the_partition_that_arrival_time_chose(mount):
    table = create(mount, columns="id INT", partitions="PARTITIONED BY (day(now()) AS dt)")
    (table / "dt=2020-01-01").mkdir()
    append(table / "dt=2020-01-01/_append", "1\n")
    snapshot = present(table)
    mount.sql(f"DELETE FROM t; CALL sys.rollback_to('t', '{snapshot.name}')")
    assert files(table) == {"dt=2020-01-01/bucket-0": "1\n"}


def test_rows_past_their_ttl_leave_every_snapshot_but_the_tagged(mount):
    table = create(mount)
    mount.sh("echo 1,ash >> t/_append; mkdir t/_snapshots/v1")
    append(table / "_append", "2,elm\n")
    untagged = present(table)
    append(table / "_options/table.log.ttl", "1s\n")
    wait_until(lambda: status(table)["rows"] == 0, "the row to expire")
    assert files(table / "_snapshots/v1") == {"bucket-0": "1,ash\n"}
    assert files(untagged) == {"bucket-0": ""}
    assert sum(commit["deleted_rows"] for commit in mount.query("SHOW SNAPSHOTS t")) == 2


def test_a_snapshot_keeps_its_columns_and_rollback_uses_todays(mount):
    table = create(mount, columns="id INT, weight FLOAT, name STRING")
    mount.sh("echo 1,0.1,ash >> t/_append; mkdir t/_snapshots/v1")
    mount.sql(
        """CALL sys.flush('t'); ALTER TABLE t MODIFY weight DOUBLE; ALTER TABLE t DROP name;
           ALTER TABLE t ADD age INT; INSERT INTO t VALUES (2, 0.5, 7);
           DELETE FROM t WHERE id = 1; CALL sys.compact('t')"""
    )
    assert (table / "_snapshots/v1/_rows.csv").read_text() == "id,weight,name\n1,0.1,ash\n"
    mount.sql("CALL sys.rollback_to('t', 'v1')")
    assert mount.query("SELECT id, age FROM t") == [{"id": 1, "age": None}]


def test_a_snapshot_keeps_its_rows_through_clustering(mount):
    table = create(mount, "'clustering.columns' = 'id', 'clustering.incremental' = 'true'")
    append(table / "_append", "5,a\n1,a\n3,a\n")
    snapshot = present(table)
    append(table / "_append", "4,b\n2,b\n")
    mount.sql("DELETE FROM t WHERE id = 3; CALL sys.compact('t')")
    assert files(table) == {"bucket-0": "1,a\n2,b\n4,b\n5,a\n"}
    assert lines(files(snapshot)) == ["1,a", "3,a", "5,a"]


def test_many_snapshots_are_read_while_the_table_changes(mount):
    table = create(mount)
    for number in range(12):
        append(table / "_append", "".join(f"{number},{row}\n" for row in range(5000)))
    script = """for round in 1 2 3; do for id in $(seq 2 13 | shuf); do
                  test $(wc -l < $MNT/t/_snapshots/$id/bucket-0) = $((5000 * (id - 1))) || exit 1
                done; done"""
    readers = [mount.spawn("bash", "-c", script) for _ in range(4)]
    for number in range(12):
        append(table / "_append", "99,later\n")
        mount.sql(f"DELETE FROM t WHERE id = {number}; CALL sys.compact('t')")
    assert [reader.wait() for reader in readers] == [0] * 4


def test_errors_says_why_an_id_or_a_time_has_no_snapshot(mount):
    create(mount)
    snapshots = mount / "t/_snapshots"
    (snapshots / "2026-fix").mkdir()
    assert mount.errors() == []
    for name, reason in [("99", "use one from 1 to"), ("1999-01-01", "no snapshot as old as")]:
        with refused(errno.ENOENT):
            (snapshots / name / "_rows").read_text()
        assert reason in mount.errors("t")[-1]
