"""Primary-key tables, freeing space and purging, on a mount."""

import errno

import pytest
from harness import append, refused, rows, status, wait_until

FORGETFUL = "'snapshot.num-retained.min' = '1', 'snapshot.time-retained' = '0'"


@pytest.fixture
def users(mount):
    mount.sql(
        "CREATE TABLE users (name STRING, city STRING, age INT, PRIMARY KEY (name) NOT ENFORCED)"
        " WITH ('bucket.num' = '2')"
    )
    return mount / "users"


def test_a_key_is_read_and_removed_by_name(mount, users):
    append(users / "_append", '"a,b/%",Oslo,3\n')
    append(users / "_append", '{"name": "a,b/%", "age": null}\n')
    key = users / "_key/a%2Cb%2F%25"
    assert rows(key) == [{"name": "a,b/%", "city": "Oslo", "age": None}]
    assert key.stat().st_size == len(key.read_bytes())
    key.unlink()
    mount.kill()
    mount.start()
    assert not key.exists() and status(users)["rows"] == 0
    with refused(errno.EINVAL):
        (users / "_key/a,b").read_text()


def test_a_row_without_its_key_is_a_bad_row(mount, users):
    with refused(errno.EINVAL):
        append(users / "_append", '{"name": "ash"}\n{"city": "Oslo"}\n{"name": "elm"}\n')
    assert "line 2" in mount.errors()[-1] and "NOT NULL" in mount.errors()[-1]
    assert [row["name"] for row in rows(users / "_rows")] == ["ash", "elm"]


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_a_changelog_piped_into_another_table_copies_it(mount, users, form):
    mount.sql("CREATE TABLE copy (name STRING, city STRING, age INT, PRIMARY KEY (name))")
    append(users / "_append", "ash,Oslo,1\nelm,Rome,2\nash,Bonn,3\n")
    (users / "_key/elm").unlink()
    (users / "_options/format").write_text(form)
    header = "_change_type,_partition,_bucket,_log_offset,_commit_timestamp,name,city,age\n"
    changes = mount.sh("head -n 5 users/_changelog/earliest")
    append(mount / "copy/_append", (header if form == "csv" else "") + changes)
    assert rows(mount / "copy/_rows") == [{"name": "ash", "city": "Bonn", "age": 3}]


def test_an_append_table_refuses_or_drops_deletes(mount):
    mount.sql("CREATE TABLE t (id INT)")
    changes = '{"id":1}\n{"_change_type":"-U","id":1}\n{"_change_type":"+U","id":2}\n'
    with refused(errno.EINVAL):
        append(mount / "t/_append", changes)
    assert "ignore-delete" in mount.errors()[-1]
    (mount / "t/_options/ignore-delete").write_text("true")
    append(mount / "t/_append", changes)
    assert [row["id"] for row in rows(mount / "t/_rows")] == [1, 2, 1, 2]
    with refused(errno.EINVAL):
        (mount / "t/_options/ignore-delete").write_text("false")


def test_aggregates_are_options_and_survive_a_copy_of_the_schema(mount):
    mount.sql(
        "CREATE TABLE g (id INT, words STRING, cost DECIMAL(5,2), seen BOOLEAN, PRIMARY KEY (id))"
        " WITH ('table.merge-engine' = 'aggregation', 'fields.words.agg' = 'listagg',"
        " 'fields.words.listagg.delimiter' = '; ', 'fields.cost.agg' = 'sum')"
    )
    mount.sh("echo bool_or > g/_options/fields.seen.agg; cp g/_settings.json $SCRATCH/s")
    mount.sh("cat $SCRATCH/s > g/_settings.json; sed 's/TABLE `\\?g`\\?/TABLE h/' g/_schema > _ctl")
    assert "fields.cost.agg" in mount.sh("ls h/_options")
    append(mount / "h/_append", "1,ash,1.25,true\n1,,,\n1,elm,2.50,false\n")
    assert rows(mount / "h/_key/1") == [{"id": 1, "words": "ash; elm", "cost": 3.75, "seen": True}]
    with refused(errno.EINVAL):
        (mount / "h/_options/fields.words.agg").write_text("sum")


@pytest.mark.parametrize(
    "clause, word",
    [
        ("PARTITIONED BY (dt)", "PRIMARY KEY"),
        ("WITH ('bucket.key' = 'dt')", "PRIMARY KEY"),
        ("WITH ('bucket' = '-1')", "append tables"),
        ("WITH ('sort_keys' = 'dt')", "append tables"),
        ("WITH ('table.merge-engine' = 'versioned')", "ver-column"),
        ("WITH ('fields.dt.agg' = 'max')", "aggregation"),
    ],
)
def test_what_cannot_go_with_a_key_is_refused(mount, clause, word):
    statement = f"CREATE TABLE t (dt STRING, id INT, PRIMARY KEY (id)) {clause}"
    assert word in mount.sql(statement, succeeds=False)


def test_space_comes_back_by_itself_once_nothing_holds_it(mount):
    mount.sql(f"CREATE TABLE t (id INT, n INT, PRIMARY KEY (id)) WITH ({FORGETFUL})")
    mount.sh("mkdir t/_consumers/job; for n in 1 2 3; do seq -f %g,$n 900 >> t/_append; done")
    mount.sql("CALL sys.compact('t')")
    bucket = mount / "t/bucket-0"
    before = bucket.stat().st_ino, bucket.read_bytes()
    assert status(mount / "t")["deleted.rows"] == 1800
    assert mount.sh("wc -l < t/_consumers/job/pending; echo > t/_consumers/job/commit") == "2700\n"
    wait_until(lambda: status(mount / "t")["deleted.rows"] == 0, "dead rows to go")
    assert (bucket.stat().st_ino, bucket.read_bytes()) == before
    assert mount.sh("head -n 900 t/_changelog/earliest | jq -r ._change_type | uniq") == "+I\n"


def holds(mount, secret):
    """Looks in every file of the store, inside each zstd frame too."""
    for path in filter(lambda path: path.is_file(), mount.store.rglob("*")):
        data = path.read_bytes()
        frames = data.split(b"\x28\xb5\x2f\xfd")[1:] if path.suffix == ".parquet" else []
        for frame in frames:
            (mount.scratch / "frame").write_bytes(b"\x28\xb5\x2f\xfd" + frame)
            data += mount.sh('zstd -dcq < "$SCRATCH/frame" || true').encode(errors="replace")
        if secret.encode() in data:
            return True
    return False


def test_after_a_purge_a_deleted_value_is_in_no_file(mount, users):
    mount.sh("mkdir other; echo keeps the log >> other/_append")
    append(users / "_append", "".join(f"SECRETKEY{n},SECRETCITY,{n}\n" for n in range(2000)))
    append(users / "_append", "ash,OLDSECRET,1\n")
    mount.sh("mkdir users/_snapshots/before users/_consumers/job")
    mount.sql("CALL sys.flush('users'); DELETE FROM users WHERE city = 'SECRETCITY'")
    append(users / "_append", "elm,LOGGEDSECRET,1\nelm,Rome,2\nash,Oslo,3\n")
    with refused(errno.EINVAL):
        append(users / "_append", "fir,BADSECRET,many\n")
    assert holds(mount, "SECRET")

    assert "'before'" in mount.sql("CALL sys.purge('users')", succeeds=False)
    assert len(rows(users / "_snapshots/before/_rows")) == 2001
    (users / "_snapshots/before").rmdir()
    assert "'job'" in mount.sql("CALL sys.purge('users')", succeeds=False)
    mount.sh("cat users/_consumers/job/pending > /dev/null; echo > users/_consumers/job/commit")
    mount.sql("CALL sys.purge('users')")
    assert not holds(mount, "SECRET") and holds(mount, "Oslo")
    assert not any("many" in line for line in mount.errors() + mount.errors("users"))

    mount.kill()
    mount.start()
    append(users / "_append", "ash,Bonn,4\n")
    assert sorted(row["city"] for row in rows(users / "_rows")) == ["Bonn", "Rome"]
    assert (mount / "other/bucket-0").read_text() == "keeps the log\n"


def test_writing_a_new_key_points_to_append(mount, users):
    with refused(errno.EPERM):
        (users / "_key/ash").write_text("ash,Oslo,3\n")
    assert "write it to _append" in mount.errors()[-1]
    assert status(users)["rows"] == 0


def test_a_changelog_that_a_purge_overtakes_ends_rather_than_skips(mount, users):
    append(users / "_append", "ash,Oslo,1\nelm,Rome,2\n")
    path = users / "_changelog/earliest"
    with path.open("rb", buffering=0) as behind, path.open("rb", buffering=0) as current:
        assert behind.read(4096).count(b"+I") == current.read(4096).count(b"+I") == 2
        (users / "_key/ash").unlink()
        assert b"-D" in current.read(4096)
        mount.sql("CALL sys.purge('users')")
        append(users / "_append", "fir,Bonn,3\n")
        assert b"Bonn" in current.read(4096)
        with refused(errno.ESTALE):
            behind.read(4096)
    assert "sys.purge erased" in (users / "_errors").read_text()
