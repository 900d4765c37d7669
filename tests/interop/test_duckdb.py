"""DuckDB reads the mount as it would any folder of text files."""

import json

import pytest
from harness import append


@pytest.mark.parametrize(
    "source",
    [
        "read_json('mnt/orders/dt=*/bucket-*', format = 'newline_delimited')",
        "'mnt/orders/_rows.jsonl'",
        "'mnt/orders/_rows.csv'",
        "read_parquet('store/data/**/*.parquet')",
    ],
    ids=["buckets", "jsonl", "csv", "parquet"],
)
def test_duckdb_adds_up_the_same_rows(readers, mount, orders, source):
    numbers = range(30000)
    (orders / "dt=empty").mkdir()
    append(orders / "_append", "".join(f"d{n % 3},{n},{n % 100}\n" for n in numbers))
    mount.sql("CALL sys.flush('orders')")
    answer = mount.run(
        readers / "duckdb",
        "-json",
        "-c",
        f"""
        SET autoinstall_known_extensions = false;
        SELECT dt, count(DISTINCT id) AS ids, sum(amount)::BIGINT AS total
        FROM {source} GROUP BY dt ORDER BY dt""",
    )
    assert json.loads(answer) == [
        {"dt": f"d{i}", "ids": 10000, "total": sum(n % 100 for n in numbers[i::3])}
        for i in range(3)
    ]


def test_duckdb_can_use_our_bloom_filters(readers, mount):
    mount.sql(
        "CREATE TABLE t (small INT, large BIGINT, word STRING, real DOUBLE) WITH "
        "('file-index.bloom-filter.columns' = 'small,large,word,real')"
    )
    append(mount / "t/_append", "".join(f"{n},{n},w{n},{n}\n" for n in range(2, 400, 2)))
    mount.sql("CALL sys.flush('t')")
    probes = [
        f"SELECT {n} AS n, bloom_filter_excludes AS excluded "
        f"FROM parquet_bloom_probe('store/data/*.parquet', '{name}', {value})"
        for n in range(100, 120)
        for name, value in [("small", n), ("large", n), ("word", f"'w{n}'"), ("real", n)]
    ]
    answers = json.loads(mount.run(readers / "duckdb", "-json", "-c", " UNION ALL ".join(probes)))
    excluded = [answer["n"] for answer in answers if answer["excluded"] in (True, "true")]
    assert all(n % 2 == 1 for n in excluded) and len(excluded) >= 38
