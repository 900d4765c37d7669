"""Paimon as pypaimon reads it, in the Python that BUCKETFS_PYPAIMON names. See lake_server.py."""

from datetime import timezone
from pathlib import Path

from pypaimon import CatalogFactory
from pypaimon.schema.data_types import AtomicType
from pypaimon.schema.schema_change import SchemaChange

COMPARISONS = {
    "==": "equal",
    "<": "less_than",
    "<=": "less_or_equal",
    ">": "greater_than",
    ">=": "greater_or_equal",
}
TESTS = {"is null": "is_null", "is not null": "is_not_null"}


def catalog(warehouse):
    return CatalogFactory.create({"warehouse": warehouse})


def load(warehouse, table):
    return catalog(warehouse).get_table(f"default.{table}")


def plan(warehouse, table, where):
    builder = load(warehouse, table).new_read_builder()
    if where:
        predicates = builder.new_predicate_builder()
        if where[1] in TESTS:
            predicate = getattr(predicates, TESTS[where[1]])(where[0])
        else:
            predicate = getattr(predicates, COMPARISONS[where[1]])(where[0], where[2])
        builder = builder.with_filter(predicate)
    return builder, builder.new_scan().plan().splits()


def portable(value):
    """Here pyarrow gives pytz's zones, which the tests' Python may lack."""
    return value.astimezone(timezone.utc) if getattr(value, "tzinfo", None) else value


def read(warehouse, table, planned):
    builder, splits = planned
    rows = builder.new_read().to_arrow(splits).to_pylist()
    return [{name: portable(value) for name, value in row.items()} for row in rows]


def columns(warehouse, table):
    return [field.name for field in load(warehouse, table).fields]


def counts(warehouse, table):
    snapshots = list(Path(warehouse, "default.db", table).glob("snapshot/snapshot-*"))
    splits = plan(warehouse, table, None)[1]
    return {"snapshots": len(snapshots), "files": sum(len(split.files) for split in splits)}


def bucket_count(warehouse, table):
    return load(warehouse, table).options.bucket()


def add_column(warehouse, table, name):
    change = SchemaChange.add_column(name, AtomicType("STRING"))
    catalog(warehouse).alter_table(f"default.{table}", [change])


def drop_column(warehouse, table, name):
    catalog(warehouse).alter_table(f"default.{table}", [SchemaChange.drop_column(name)])
