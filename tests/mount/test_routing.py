"""Which bucket a row goes to: by its key's hash, or by turns."""

import errno
import json

import pytest
from harness import append, buckets, column, refused, rows, writer

ASSIGNER = "client.writer.bucket.no-key-assigner"


def xxhsum(mount, keys):
    folder = mount.scratch / "keys"
    folder.mkdir()
    paths = [folder / str(i) for i in range(len(keys))]
    for path, key in zip(paths, keys):
        path.write_text(key)
    return [
        int(line.split()[-1], 16)
        for line in mount.run("xxhsum", "-H3", "--tag", *paths).splitlines()
    ]


def placement(folder):
    return {n: number for number, path in enumerate(buckets(folder)) for n in column(path, "n")}


@pytest.mark.parametrize(
    "kind, typed, printed",
    [
        (
            "BIGINT",
            ["1001", "-5", "007", "4611686018427387905", None],
            ["1001", "-5", "7", "4611686018427387905", "\0"],
        ),
        (
            "STRING",
            ["k9", "", 'a,"b"', "žluť", "x" * 600, None],
            ["k9", "", 'a,"b"', "žluť", "x" * 600, "\0"],
        ),
        ("DECIMAL(10,2)", ["1.5", "-3"], ["1.50", "-3.00"]),
        ("DOUBLE", ["1", "0.10"], ["1.0", "0.1"]),
        ("BOOLEAN", ["true", "false"], ["true", "false"]),
        ("DATE", ["2026-01-01"], ["2026-01-01"]),
        ("TIMESTAMP(3)", ["2026-01-01 10:00:00.12"], ["2026-01-01T10:00:00.120"]),
    ],
    ids=["bigint", "string", "decimal", "double", "boolean", "date", "timestamp"],
)
def test_a_key_goes_where_xxhsum_of_its_printed_value_says(mount, kind, typed, printed):
    mount.sql(f"CREATE TABLE t (n INT, k {kind}) WITH ('bucket.num' = '97', 'bucket.key' = 'k')")
    append(
        mount / "t/_append",
        "".join(json.dumps({"n": n, "k": key}) + "\n" for n, key in enumerate(typed)),
    )
    assert placement(mount / "t") == {n: h % 97 for n, h in enumerate(xxhsum(mount, printed))}


def test_a_key_of_two_columns_is_joined_in_the_order_given(mount):
    mount.sql("CREATE TABLE t (n INT, k STRING) WITH ('bucket.num' = '97', 'bucket.key' = 'k,n')")
    append(mount / "t/_append", "1,a\n2,b\n3,\n")
    hashes = xxhsum(mount, ["a\x1f1", "b\x1f2", "\0\x1f3"])
    assert placement(mount / "t") == {n: h % 97 for n, h in enumerate(hashes, 1)}


def test_a_key_keeps_its_bucket_across_a_rescale_a_restart_and_every_way_in(mount):
    mount.sql(
        """CREATE TABLE t (dt STRING, k STRING, n INT) PARTITIONED BY (dt)
                 WITH ('bucket.num' = '2', 'bucket.key' = 'k')"""
    )
    mount.sh("echo a,k9,0 >> t/_append; echo 5 > t/_options/bucket.num")
    mount.remount()
    for dt in "ab":
        append(mount / "t/_append", f"{dt},k9,1\n")
        append(mount / "t/_append", f'{{"dt":"{dt}","k":"k9","n":2}}\n')
        mount.sql(f"INSERT INTO t VALUES ('{dt}', 'k9', 3)")
        append(mount / f"t/dt={dt}/_append", '{"k":"k9","n":4}\n')
    [digest] = xxhsum(mount, ["k9"])
    assert [len(buckets(mount / f"t/dt={dt}")) for dt in "ab"] == [2, 5]
    assert placement(mount / "t/dt=a") == dict.fromkeys(range(5), digest % 2)
    assert placement(mount / "t/dt=b") == dict.fromkeys(range(1, 5), digest % 5)


def test_a_line_ending_is_no_part_of_the_key(mount):
    mount.sql("CREATE TABLE t (n INT, k STRING) WITH ('bucket.num' = '97', 'bucket.key' = 'k')")
    append(mount / "t/_append", "1\tfig\r\n2\tfig\n")
    [digest] = xxhsum(mount, ["fig"])
    assert placement(mount / "t") == {1: digest % 97, 2: digest % 97}


def test_sticky_keeps_a_write_together_and_then_moves_on(mount):
    mount.sql("CREATE TABLE t (n INT) WITH ('bucket.num' = '3')")
    with writer(mount / "t/_append") as file:
        for n in range(3):
            file.write(f"{n}\n".encode() * 10)
    assert sorted(column(path, "n") for path in buckets(mount / "t")) == [
        [n] * 10 for n in range(3)
    ]


def test_round_robin_deals_row_by_row(mount):
    mount.sql(f"CREATE TABLE t (n INT) WITH ('bucket.num' = '3', '{ASSIGNER}' = 'round_robin')")
    mount.sh("seq 0 29 >> t/_append")
    assert sorted(column(path, "n") for path in buckets(mount / "t")) == [
        list(range(first, 30, 3)) for first in range(3)
    ]


@pytest.mark.parametrize("assigner", ["sticky", "round_robin"])
def test_many_one_row_writers_even_out_in_each_partition(mount, assigner):
    mount.sql(
        f"""CREATE TABLE t (p INT, n INT) PARTITIONED BY (p)
                  WITH ('bucket.num' = '4', '{ASSIGNER}' = '{assigner}')"""
    )
    mount.sh("for n in {1..80}; do echo $((n % 2)),$n >> t/_append; done")
    assert [len(rows(path)) for path in (mount / "t").glob("p=*/bucket-*")] == [10] * 8


def test_a_bucket_takes_directly_only_the_keys_that_belong_there(mount, orders):
    (orders / "dt=a").mkdir()
    home = xxhsum(mount, ["1001"])[0] % 2
    append(orders / f"dt=a/bucket-{home}", "a,1001,1\n")
    with refused(errno.EINVAL):
        append(orders / f"dt=a/bucket-{1 - home}", "a,1001,2\n")
    assert f"bucket-{home}" in mount.errors()[-1]
    assert column(orders / "_rows", "amount") == [1]


def test_any_bucket_takes_a_row_without_a_key(mount):
    mount.sql("CREATE TABLE t (n INT) WITH ('bucket.num' = '3')")
    mount.sh("echo 1 >> t/bucket-2; echo 2 >> t/bucket-2; echo 3 >> t/bucket-0")
    assert placement(mount / "t") == {1: 2, 2: 2, 3: 0}
