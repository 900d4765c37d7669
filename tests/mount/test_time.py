"""Partitions by time, the clock's jobs, and rows that come too late or too early."""

import collections
import datetime
import errno
import random
import zoneinfo

import pytest
from harness import append, column, partitions, refused, rows, status, wait_until

AUTO = "table.auto-partition."


def create(mount, columns, by, options={}, **keywords):
    text = f"CREATE TABLE t ({columns})" + (f" PARTITIONED BY ({by})" if by else "")
    if options:
        text += " WITH (" + ", ".join(f"'{k}' = '{v}'" for k, v in options.items()) + ")"
    error = mount.sql(text, **keywords)
    return mount / "t" if keywords.get("succeeds", True) else error


def counts(table):
    return {name: int(line["rows"]) for name, line in partitions(table).items()}


def now(days=0, zone="UTC"):
    return datetime.datetime.now(zoneinfo.ZoneInfo(zone)) + datetime.timedelta(days=days)


def test_the_day_on_which_the_clocks_go_back_has_25_hours(mount):
    table = create(mount, "ts TIMESTAMP_LTZ", "day(ts)", {"partition.time-zone": "Europe/Berlin"})
    mount.remount(prefix=("env", "TZ=Asia/Tokyo"))
    times = ["00:30", "01:30", "22:30", "23:00"]
    append(table / "_append", "".join(f"2025-10-26T{time}:00Z\n" for time in times))
    assert counts(table) == {"ts_day=2025-10-26": 3, "ts_day=2025-10-27": 1}


@pytest.mark.parametrize(
    "unit, form", [("hour", "%Y-%m-%dT%H"), ("day", "%Y-%m-%d"), ("month", "%Y-%m"), ("year", "%Y")]
)
@pytest.mark.parametrize("kind", ["TIMESTAMP_LTZ", "TIMESTAMP"])
def test_rows_go_where_python_puts_them(mount, unit, form, kind):
    zone = "Australia/Lord_Howe"
    table = create(mount, f"ts {kind}", f"{unit}(ts) AS p", {"partition.time-zone": zone})
    choose = random.Random(4).randrange
    starts = [choose(-(10**9), 4 * 10**9) for _ in range(20)] + [1743865200, 1767186000]
    times = sorted(start + choose(-9000, 9000) for start in starts for _ in range(20))
    moments = [datetime.datetime.fromtimestamp(time, datetime.timezone.utc) for time in times]
    append(table / "_append", "".join(f"{moment:%FT%T}\n" for moment in moments))
    clock = zoneinfo.ZoneInfo(zone if kind == "TIMESTAMP_LTZ" else "UTC")
    assert counts(table) == collections.Counter(f"p={m.astimezone(clock):{form}}" for m in moments)


def test_a_row_without_a_time_has_the_null_partition(mount):
    table = create(mount, "d DATE, n INT", "month(d)")
    append(table / "_append", "1970-01-01,1\n,2\n1970-01-31,3\n")
    assert counts(table) == {"d_month=1970-01": 2, "d_month=__HIVE_DEFAULT_PARTITION__": 1}


def test_a_time_partitions_own_append_takes_only_its_rows(mount):
    table = create(mount, "ts TIMESTAMP(0), region STRING", "hour(ts), region")
    folder = table / "ts_hour=2026-01-01T10/region=eu"
    folder.mkdir(parents=True)
    append(folder / "_append", '{"ts":"2026-01-01T10:59:59"}\n')
    with refused(errno.EINVAL):
        append(folder / "_append", '{"ts":"2026-01-01T11:00:00"}\n')
    assert "ts_hour=2026-01-01T11" in mount.errors("t")[-1]
    assert rows(table / "_rows") == [{"ts": "2026-01-01T10:59:59", "region": "eu"}]
    with refused(errno.EINVAL):
        (table / "ts_hour=2026-01-01T24").mkdir()


def test_a_text_table_is_partitioned_by_arrival_and_can_be_backfilled(mount):
    zone = "Pacific/Kiritimati"
    options = {"format": "text", "partition.time-zone": zone}
    table = create(mount, "line STRING", "day(now()) AS dt", options)
    before = now(zone=zone)
    append(table / "_append", 'a, "b\n')
    (name,) = partitions(table)
    assert name in (f"dt={before:%F}", f"dt={now(zone=zone):%F}")
    (table / "dt=2001-02-03").mkdir()
    append(table / "dt=2001-02-03/_append", "old\n")
    mount.kill()
    mount.start()
    assert (table / name / "bucket-0").read_text() == 'a, "b\n'
    assert (table / "dt=2001-02-03/bucket-0").read_text() == "old\n"


def test_a_row_older_than_retention_is_refused_and_kept_as_a_reject(mount):
    options = {"partition.expiration-time": "7d", "input.on-error": "skip"}
    table = create(mount, "ts TIMESTAMP_LTZ, n INT", "day(ts)", options)
    append(table / "_append", f"{now(-9):%FT%T},1\n{now(-6):%FT%T},2\n")
    assert column(table / "_rows", "n") == [2]
    assert "partition.expiration-time" in column(table / "_rejects", "reason")[0]
    with refused(errno.EINVAL):
        (table / f"ts_day={now(-9):%F}").mkdir()
    assert "past retention" in mount.sql("INSERT INTO t VALUES ('2001-01-01', 3)", succeeds=False)


def test_expiry_follows_a_change_of_options_under_every_other_key(mount):
    table = create(mount, "region STRING, dt DATE", "region, dt", {AUTO + "key": "dt"})
    days = [f"{now(-5):%F}", f"{now():%F}"]
    append(table / "_append", "".join(f"r{n},{day}\n" for n in range(100) for day in days))
    mount.sql(f"ALTER TABLE t SET ('{AUTO}enabled' = 'true', '{AUTO}num-retention' = '2')")
    wait_until(lambda: status(table)["rows"] == 100, "expiry")
    mount.remount()
    assert set(column(table / "_rows", "dt")) == {days[1]}


def test_a_derived_key_is_made_ahead_in_its_own_unit(mount):
    table = create(mount, "ts TIMESTAMP", "year(ts)", {AUTO + "enabled": "true", "bucket.num": 3})
    wait_until(lambda: f"ts_year={now().year + 1}" in partitions(table), "next year")
    assert (table / "_options" / (AUTO + "time-unit")).read_text() == "YEAR\n"
    assert [line["buckets"] for line in partitions(table).values()] == ["3", "3"]


def test_without_dynamic_creation_a_row_needs_its_partition(mount):
    option = "client.writer.dynamic-create-partition.enabled"
    table = create(mount, "dt STRING, n INT", "dt", {option: "false"})
    (table / "dt=a").mkdir()
    with refused(errno.EINVAL):
        append(table / "_append", "a,1\nb,2\n")
    assert option in mount.errors("t")[-1]
    assert counts(table) == {"dt=a": 1}


def test_naming_a_primary_timestamp_refuses_the_future(mount):
    options = {"primary_timestamp": "due", "input.on-error": "skip"}
    table = create(mount, "made TIMESTAMP, due TIMESTAMP_LTZ, n INT", "", options)
    lines = [f"{now(9):%FT%T},{now(-0.01):%FT%T},1", f",{now(0.01):%FT%T},2", ",,3"]
    append(table / "_append", "\n".join(lines) + "\n")
    assert column(table / "_rows", "n") == [1, 3]
    assert "max_future_days" in column(table / "_rejects", "reason")[0]


def test_what_could_have_no_effect_is_refused_by_name(mount):
    on = {AUTO + "enabled": "true"}
    for by, options, word in [
        ("", on, "partitioned"),
        ("", {"partition.expiration-time": "1d"}, "partitioned"),
        ("", {"client.writer.dynamic-create-partition.enabled": "false"}, "partitioned"),
        ("", {"partition.time-zone": "Asia/Tokyo"}, "partitioned by time"),
        ("", {"primary_timestamp": "s"}, "primary_timestamp"),
        ("", {"max_future_days": "1"}, "needs a timestamp"),
        ("s", {"partition.time-zone": "Europe/Atlantis"}, "no such zone"),
        ("s", {AUTO + "num-retention": "1"}, AUTO + "enabled"),
        ("s", on | {AUTO + "time-format": "ddMMyyyy"}, "largest first"),
        ("s", on | {AUTO + "key": "d"}, AUTO + "key"),
        ("s, d", on, AUTO + "key"),
        ("s, d", on | {AUTO + "key": "d", AUTO + "num-precreate": "2"}, "must be 0"),
        ("d", on | {AUTO + "time-unit": "HOUR"}, "cannot hold"),
        ("n", on, "cannot hold"),
        ("month(d)", on | {AUTO + "time-unit": "DAY"}, "month()"),
        ("day(s)", {}, "takes a DATE"),
        ("day(d) AS n", {}, "already a column"),
    ]:
        assert word in create(mount, "s STRING, d DATE, n INT", by, options, succeeds=False)


def test_a_flush_writes_one_file_and_compaction_leaves_one(mount):
    table = create(mount, "ts TIMESTAMP(0), n INT", "hour(ts)")
    times = ["2026-01-01T10:59:59", "2026-01-01T11:00:00"]
    append(table / "_append", "".join(f"{times[n % 2]},{n}\n" for n in range(200)))
    mount.sql("CALL sys.flush('t')")
    assert len(list(table.glob("ts_hour=*/bucket-*"))) == 2
    assert status(table)["files"] == 1
    for n in range(200, 203):
        append(table / "_append", f"{times[0]},{n}\n")
        mount.sql("CALL sys.flush('t')")
    mount.sql("CALL sys.compact('t')")
    assert status(table)["files"] == 1
    stored = sorted(mount.store.rglob("*.parquet"))
    mount.sql("CALL sys.flush('t'); CALL sys.compact('t'); CALL sys.flush('t')")
    assert sorted(mount.store.rglob("*.parquet")) == stored
    assert column(table / "ts_hour=2026-01-01T10/bucket-0", "n") == [*range(0, 201, 2), 201, 202]
