"""Paimon as pypaimon reads it. See lake_server.py."""

from datetime import timezone

import lake_reader_paimon
import pyarrow
from pypaimon import CatalogFactory
from pypaimon.schema.data_types import AtomicType, PyarrowFieldParser
from pypaimon.schema.schema_change import SchemaChange

OPERATORS = {
    "==": "equal",
    "<": "less_than",
    "<=": "less_or_equal",
    ">": "greater_than",
    ">=": "greater_or_equal",
    "is null": "is_null",
    "is not null": "is_not_null",
}


def catalog(warehouse):
    return CatalogFactory.create({"warehouse": warehouse})


def load(warehouse, table):
    return catalog(warehouse).get_table(f"default.{table}")


def plan_of(loaded, where):
    builder = loaded.new_read_builder()
    if where:
        column, name, value = where
        make = getattr(builder.new_predicate_builder(), OPERATORS[name])
        builder = builder.with_filter(make(column) if value is None else make(column, value))
    return builder.new_read(), builder.new_scan().plan().splits()


def plan(warehouse, table, where):
    return plan_of(load(warehouse, table), where)


def portable(value):
    """Here pyarrow gives pytz's zones, which the tests' Python may lack."""
    return value.astimezone(timezone.utc) if getattr(value, "tzinfo", None) else value


def read(warehouse, table, planned):
    reader, splits = planned
    rows = reader.to_arrow(splits).to_pylist()
    return [{name: portable(value) for name, value in row.items()} for row in rows]


def columns(warehouse, table):
    return [field.name for field in load(warehouse, table).fields]


def counts(warehouse, table):
    files = sum(len(split.files) for split in plan(warehouse, table, None)[1])
    return lake_reader_paimon.counts(warehouse, table) | {"files": files}


def bucket_count(warehouse, table):
    return load(warehouse, table).total_buckets


def add_column(warehouse, table, name):
    change = SchemaChange.add_column(name, AtomicType("STRING"))
    catalog(warehouse).alter_table(f"default.{table}", [change])


def drop_column(warehouse, table, name):
    catalog(warehouse).alter_table(f"default.{table}", [SchemaChange.drop_column(name)])


# The rest is for test_paimon.py.


def set_option(warehouse, table, name, value):
    catalog(warehouse).alter_table(f"default.{table}", [SchemaChange.set_option(name, value)])


def streamed_ids(warehouse, table):
    loaded = load(warehouse, table)
    builder = loaded.new_stream_read_builder()
    scan = builder.new_streaming_scan()
    streamed = []
    for number in lake_reader_paimon.numbers(lake_reader_paimon.folder_of(warehouse, table), "snapshot"):
        snapshot = loaded.snapshot_manager().get_snapshot_by_id(number)
        is_read = scan.follow_up_scanner.should_scan(snapshot)
        splits = scan._create_follow_up_plan(snapshot).splits() if is_read else []
        streamed.append(sorted(row["id"] for row in read(warehouse, table, (builder.new_read(), splits))))
    return streamed


def add_rows(warehouse, table, rows):
    loaded = load(warehouse, table)
    builder = loaded.new_batch_write_builder()
    writer = builder.new_write()
    schema = PyarrowFieldParser.from_paimon_schema(loaded.fields)
    writer.write_arrow(pyarrow.Table.from_pylist(rows, schema))
    builder.new_commit().commit(writer.prepare_commit())
    writer.close()


def ids_at(warehouse, table, tag):
    planned = plan_of(load(warehouse, table).copy({"scan.tag-name": tag}), None)
    return sorted(row["id"] for row in read(warehouse, table, planned))
