"""Rows, buckets and partitions may far outnumber the memory and descriptors allowed."""

import errno
import os

from harness import append, buckets, partitions, refused, status

FEW_DESCRIPTORS = ("prlimit", "--nofile=128")


def test_a_small_memory_budget_makes_writers_wait_and_loses_nothing(unmounted):
    mount = unmounted
    mount.start("memory=4M")
    mount.sh("""mkdir t; seq -f %0100g 300000 > "$SCRATCH/in"; cat "$SCRATCH/in" >> t/_append""")
    assert status(mount / "t")["unflushed.bytes"] <= 4 << 20
    mount.sh('cmp t/bucket-0 "$SCRATCH/in"; rm "$SCRATCH/in"')


def test_4096_buckets_need_few_descriptors(unmounted):
    mount = unmounted
    mount.start("memory=16M", FEW_DESCRIPTORS)
    mount.sql(
        """CREATE TABLE t (n INT)
                 WITH ('bucket.num' = '4096', 'bucket.key' = 'n', 'format' = 'csv')"""
    )
    mount.sh("seq 20000 >> t/_append")
    mount.remount("memory=16M", FEW_DESCRIPTORS)
    assert len(buckets(mount / "t")) == 4096
    mount.sh("cat t/bucket-* | sort -n | cmp - <(seq 20000)")


def test_20000_partitions_need_few_descriptors(unmounted):
    mount = unmounted
    mount.start("memory=16M", FEW_DESCRIPTORS)
    mount.sql("CREATE TABLE t (p INT, n INT) PARTITIONED BY (p) WITH ('format' = 'csv')")
    mount.sh("seq -f %g,1 20000 >> t/_append")
    mount.kill()
    mount.start("memory=16M", FEW_DESCRIPTORS)
    mount.sql("CALL sys.flush('t')")
    listed = sorted(name for name in os.listdir(mount / "t") if name.startswith("p="))
    assert listed == sorted(partitions(mount / "t")) == sorted(f"p={n + 1}" for n in range(20000))
    mount.sh("sort -n t/_rows | cmp - <(seq -f %g,1 20000)")


def test_the_mount_limits_the_partitions_of_a_table(mount, orders):
    mount.remount("max.partition.num=2")
    with refused(errno.EINVAL):
        append(orders / "_append", "a,1,1\nb,1,1\nc,1,1\n")
    assert "max.partition.num" in mount.errors()[-1]
    mount.sh("mkdir orders/dt=d", succeeds=False)
    assert set(partitions(orders)) == {"dt=a", "dt=b"}
