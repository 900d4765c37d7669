"""What is particular to Paimon, judged by both of its readers."""

from datetime import date, datetime, time, timezone
from decimal import Decimal

import pytest
from interop.lake_client import comparable

BUCKETED = {"bucket.num": "2", "bucket.key": "id"}


@pytest.fixture(params=["paimon", "pypaimon"])
def lake_format(request):
    return request.param


def test_a_rescale_reaches_the_lake_at_once_or_fails_whole(lake):
    lake.create("(dt STRING, id BIGINT) PARTITIONED BY (dt)", BUCKETED)
    lake.add({"dt": "a", "id": id} for id in range(20))
    lake.tier()
    lake.mount.sql("ALTER TABLE t SET ('bucket.num' = '3')")
    assert lake.bucket_count() == 3

    away = lake.folder.rename(lake.folder.with_name("away"))
    lake.folder.touch()
    lake.mount.sql("ALTER TABLE t SET ('bucket.num' = '4')", succeeds=False)
    lake.folder.unlink()
    away.rename(lake.folder)
    assert (lake.mount / "t/_options/bucket.num").read_text().strip() == "3"
    assert lake.bucket_count() == 3
    lake.add({"dt": "b", "id": id} for id in range(20))
    assert len(lake.check()) == 40


@pytest.mark.parametrize(
    "type, values",
    [
        ("STRING", [None, " ", "a/b", "../..", "..", "a:b", "50%", "a#b?", "é", "x" * 150]),
        ("BOOLEAN", [None, False, True]),
        ("DATE", [date(1969, 12, 31), date(2026, 1, 2)]),
        ("TIMESTAMP(3)", [datetime(2026, 1, 2, 3, 4, 5, 6000)]),
        ("INT", [-1, 0]),
    ],
)
def test_readers_find_the_folder_of_any_partition(lake, type, values):
    lake.create(f"(p {type}, id BIGINT) PARTITIONED BY (p)")
    rows = [{"p": value, "id": id} for id, value in enumerate(values)]
    lake.add(rows)
    lake.tier()
    assert lake.rows() == rows
    assert lake.rows("p", "==", values[-1]) == rows[-1:]


def test_every_type_is_read_back_and_found(lake):
    samples = [
        ("BOOLEAN", True),
        ("TINYINT", -128),
        ("SMALLINT", -300),
        ("INT", -70000),
        ("FLOAT", 1.5),
        ("DOUBLE", -2.25),
        ("DECIMAL(9,2)", Decimal("-1.28")),
        ("DECIMAL(30,4)", Decimal("-12345678901234567890.1234")),
        ("VARCHAR(200)", "é" * 200),
        ("BYTES", b"\xff\x00"),
        ("DATE", date(1969, 12, 31)),
        ("TIME(3)", time(1, 2, 3, 4000)),
        ("TIME(6)", "01:02:03.000004"),
        ("TIMESTAMP(3)", datetime(1969, 12, 31, 23, 59, 59, 123000)),
        ("TIMESTAMP(6)", datetime(1969, 12, 31, 23, 59, 59, 123456)),
        ("TIMESTAMP_LTZ(6)", datetime(2026, 1, 2, 3, 4, 5, 6, timezone.utc)),
    ]
    lake.create(f"(id BIGINT, {', '.join(f'c{i} {s[0]}' for i, s in enumerate(samples))})")
    values = {f"c{i}": value for i, (_, value) in enumerate(samples)}
    rows = [{"id": 1} | values, {"id": 2} | dict.fromkeys(values)]
    lake.add(rows)
    lake.tier()
    assert lake.rows() == comparable(rows)
    for name, value in values.items():
        assert lake.ids(name, "==", value) == [1], name
        assert lake.ids(name, "is null", None) == [2], name


def test_a_primary_key_may_list_its_columns_in_any_order(lake):
    lake.create("(id BIGINT, name STRING, n INT, PRIMARY KEY (name, id) NOT ENFORCED)")
    for n in range(2):
        lake.add({"id": id, "name": f"name-of-{9 - id}", "n": n} for id in range(n, 10, n + 1))
        lake.tier()
    assert len(lake.check()) == 10
