"""Tables with a random history, and a model of their rows that never looks at the mount.

A value is the text that a user would write, or None. Floats are multiples of a quarter, so their
sums do not depend on the order of adding.
"""

import json
from dataclasses import dataclass, field

import pytest
from harness import append


@dataclass(frozen=True)
class Column:
    type: str
    duckdb_type: str
    kind: str  # how results are read, and what may be done with it
    values: list


def texts(numbers):
    return [str(number) for number in numbers]


def extremes(bits):
    return texts([-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, *range(-3, 4)])


WORDS = ["", " ", "a", "A", "ab", "abc", "b", "NULL", "é", "日本", 'q"q', "it's", "a,b", "x\ny"]
WORDS += [f"{'shared prefix ' * length}{end}" for length in (1, 2, 30) for end in "12"]
QUARTERS = texts(number / 4 for number in range(-10, 30))
MOMENTS = [
    f"{day}T{time}"
    for day in ("1969-12-31", "1970-01-01", "2026-01-01")
    for time in ("00:00:00", "00:00:04.999", "00:00:05", "10:30:00.120", "23:59:59.999")
]
COLUMNS = {
    "id": Column("BIGINT", "BIGINT", "exact", texts(range(400))),
    "part": Column("STRING", "VARCHAR", "text", ["", "north", "NULL"]),
    "k": Column("INT", "INTEGER", "exact", texts(range(-5, 40))),
    "word": Column("STRING", "VARCHAR", "text", WORDS),
    "flag": Column("BOOLEAN", "BOOLEAN", "boolean", ["true", "false"]),
    "tiny": Column("TINYINT", "TINYINT", "exact", extremes(8)),
    "small": Column("SMALLINT", "SMALLINT", "exact", extremes(16)),
    "medium": Column("INT", "INTEGER", "exact", extremes(32)),
    "big": Column("BIGINT", "BIGINT", "exact", extremes(64)),
    "single": Column("FLOAT", "FLOAT", "float", [*QUARTERS, "-0.0"]),
    "plain": Column("DOUBLE", "DOUBLE", "float", QUARTERS),
    "odd": Column("DOUBLE", "DOUBLE", "float", ["NaN", "Infinity", "-Infinity", "-0.0", "0", "1"]),
    "price": Column("DECIMAL(10,2)", "DECIMAL(10,2)", "exact", [*QUARTERS, "-99999999.99"]),
    "vast": Column(
        "DECIMAL(30,6)", "DECIMAL(30,6)", "exact", ["9" * 24, "-1" + "0" * 20, "0.000001", "0", "2"]
    ),
    "raw": Column("BYTES", "BLOB", "bytes", ["AA==", "AAA=", "/w==", "YQ==", "YWJjZGVmZ2hpams="]),
    "born": Column(
        "DATE", "DATE", "date", ["0001-01-01", "1969-12-31", "2026-01-01", "9999-12-31"]
    ),
    "clock": Column("TIME(3)", "TIME", "time", ["00:00:00", "09:05:24.120", "23:59:59.999"]),
    "ts": Column("TIMESTAMP(3)", "TIMESTAMP", "timestamp", MOMENTS),
    "instant": Column("TIMESTAMP_LTZ(6)", "TIMESTAMP", "timestamp", MOMENTS),
    "doc": Column("JSON", "VARCHAR", "json", ['{"a":1}', "[1,2]", "[]"]),
    "grown": Column("DECIMAL(12,2)", "DECIMAL(12,2)", "exact", texts(range(-4, 9))),
    "added": Column("INT", "INTEGER", "exact", texts(range(5))),
}
DERIVED = {"ts_day": Column("DATE", "DATE", "date", ["1969-12-31", "2026-01-01"])}


@dataclass
class Table:
    name: str
    bucket_key: tuple = ()
    partition_keys: tuple = ()
    primary_key: tuple = ()
    bucket_count: int = 3
    rescaled: bool = False
    rows: list = field(default_factory=list)
    tagged_rows: list = field(default_factory=list)

    @property
    def columns(self):
        return COLUMNS | (DERIVED if "ts_day" in self.partition_keys else {})

    def create_statement(self):
        """`added` comes later, and `grown` begins narrower."""
        types = {name: column.type for name, column in COLUMNS.items() if name != "added"}
        parts = [f"{name} {type}" for name, type in (types | {"grown": "SMALLINT"}).items()]
        options = {"bucket.num": self.bucket_count}
        if self.primary_key:
            parts.append(f"PRIMARY KEY ({', '.join(self.primary_key)})")
        else:
            options["deletion-vectors.enabled"] = "true"
        if self.bucket_key:
            options["bucket.key"] = ",".join(self.bucket_key)
        keys = ", ".join(self.partition_keys).replace("ts_day", "day(ts)")
        settings = ", ".join(f"'{name}' = '{value}'" for name, value in options.items())
        partitioning = f"PARTITIONED BY ({keys})" if keys else ""
        return f"CREATE TABLE {self.name} ({', '.join(parts)}) {partitioning} WITH ({settings})"

    def add(self, rows):
        self.rows = self.rows + rows
        if self.primary_key:
            latest = {tuple(row[name] for name in self.primary_key): row for row in self.rows}
            self.rows = list(latest.values())


def execute(mount, statement):
    try:
        append(mount / "_ctl", f"{statement};")
    except OSError:
        pytest.fail(f"{statement}\n{mount.errors()[-1]}")


def random_row(random, table, is_early):
    def value(name):
        choices = COLUMNS[name].values
        if is_early and name == "part":
            return random.choice(choices[:2])
        if is_early and name == "ts":
            return random.choice(choices[:10])
        is_null = name not in table.primary_key and random.random() < 0.12
        return None if is_null else random.choice(choices)

    return {name: value(name) for name in COLUMNS if not (is_early and name == "added")}


def write_rows(mount, random, table, is_early):
    """Early rows leave some partitions unborn, for a rescale to stamp."""
    rows = [random_row(random, table, is_early) for _ in range(random.choice([1, 30, 90, 150]))]
    lines = [json.dumps(row | {"doc": row["doc"] and json.loads(row["doc"])}) for row in rows]
    append(mount / table.name / "_append", "\n".join(lines) + "\n")
    table.add(rows)


def change_rows(mount, random, table):
    doomed, changed = (random.choice(COLUMNS["tiny"].values) for _ in range(2))
    execute(mount, f"DELETE FROM {table.name} WHERE tiny = {doomed}")
    execute(mount, f"UPDATE {table.name} SET small = 77 WHERE tiny = {changed}")
    kept = (row for row in table.rows if row["tiny"] != doomed)
    table.rows = [row | {"small": "77"} if row["tiny"] == changed else row for row in kept]


def live_a_life(mount, random, table):
    """Leaves rows in old files, new files and memory, some of each deleted."""
    name = table.name
    write_rows(mount, random, table, is_early=True)
    execute(mount, f"CALL sys.flush('{name}')")
    write_rows(mount, random, table, is_early=True)
    evolve(mount, table)
    if table.rescaled:
        execute(mount, f"ALTER TABLE {name} SET ('bucket.num' = '{random.choice([2, 4, 7])}')")
    write_rows(mount, random, table, is_early=False)
    execute(mount, f"CALL sys.create_tag('{name}', 'then')")
    table.tagged_rows = table.rows
    for _ in range(2):
        if procedure := random.choice(["flush", "compact", None]):
            execute(mount, f"CALL sys.{procedure}('{name}')")
        write_rows(mount, random, table, is_early=False)
        change_rows(mount, random, table)


def evolve(mount, table):
    execute(mount, f"ALTER TABLE {table.name} ADD added INT")
    execute(mount, f"ALTER TABLE {table.name} MODIFY grown {COLUMNS['grown'].type}")


def make_tables(mount, random):
    """The first four share a bucket key; only `even` and `flat` can be joined by bucket."""
    key = random.choice([("k",), ("word",), ("k", "word"), ("id",), ("price", "born")])
    tables = [
        Table("even", key, ("part",)),
        Table("flat", key),
        Table("mixed", key, ("part",), rescaled=True),
        Table("other", key, bucket_count=4),
        Table("daily", ("k",), ("ts_day",), rescaled=random.random() < 0.5),
        Table("keyed", ("id",), ("part",), ("part", "id"), rescaled=random.random() < 0.5),
        Table("loose", bucket_count=random.choice([-1, 1, 4])),
    ]
    for table in tables:
        execute(mount, table.create_statement())
        live_a_life(mount, random, table)
    empty = Table("vacant", key, random.choice([(), ("part",)]))
    execute(mount, empty.create_statement())
    evolve(mount, empty)
    return [*tables, empty]


def duckdb_load(folder, name, rows):
    """The statement that gives DuckDB these rows."""
    path = folder / f"{name}.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    casts = ", ".join(
        f"from_base64({name}) AS {name}"
        if column.kind == "bytes"
        else f"CAST({name} AS {column.duckdb_type}) AS {name}"
        for name, column in COLUMNS.items()
    )
    as_text = ", ".join(f"{name}: 'VARCHAR'" for name in COLUMNS)
    return f"""CREATE TABLE {name} AS SELECT {casts}, CAST(CAST(ts AS TIMESTAMP) AS DATE) AS ts_day
        FROM read_json('{path}', format = 'newline_delimited', columns = {{{as_text}}});"""
