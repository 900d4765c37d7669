"""Paimon as fastavro and pyarrow read it. See lake_server.py.

It prunes nothing. Instead it holds every file to what its entry says, which is what others prune
by: the size, partition, statistics, key range, order and bucket."""

import json
import operator
import struct
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import fastavro
import mmh3
import pyarrow.parquet

EPOCH = datetime(1970, 1, 1)
NUMBERS = {"BOOLEAN": "?", "TINYINT": "b", "SMALLINT": "h", "INT": "i", "BIGINT": "q"}
NUMBERS |= {"FLOAT": "f", "DOUBLE": "d"}
OPERATORS = {"==": "eq", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
DELETED = 3


def numbered(folder, name):
    paths = (folder / name).glob(f"{name}-*")
    documents = [json.loads(path.read_text()) for path in paths]
    return {document["id"]: document for document in sorted(documents, key=lambda d: d["id"])}


def newest_schema(warehouse, table):
    return numbered(Path(warehouse, "default.db", table), "schema").popitem()[1]


def records(folder, name):
    with open(folder / "manifest" / name, "rb") as file:
        return list(fastavro.reader(file))


def decode_value(row, at, type):
    name, _, arguments = type.removesuffix(" NOT NULL").partition("(")
    precision, *scale = (int(word) for word in (arguments.partition(")")[0] or "0").split(","))
    low, offset = struct.unpack_from("<II", row, at)
    (whole,) = struct.unpack_from("<q", row, at)
    if name in NUMBERS:
        return struct.unpack_from("<" + NUMBERS[name], row, at)[0]
    if name == "DATE":
        return EPOCH.date() + timedelta(struct.unpack_from("<i", row, at)[0])
    if name == "TIME":
        return (EPOCH + timedelta(milliseconds=low)).time()
    if name == "TIMESTAMP":
        ms, ns = (whole, 0) if precision <= 3 else (struct.unpack_from("<q", row, offset)[0], low)
        moment = EPOCH + timedelta(microseconds=ms * 1000 + ns // 1000)
        return moment.replace(tzinfo=timezone.utc if "ZONE" in type else None)
    if name == "DECIMAL":
        wide = int.from_bytes(row[offset : offset + low], "big", signed=True)
        return Decimal(f"{whole if precision <= 18 else wide}e-{scale[0]}")
    data = row[at : at + row[at + 7] - 0x80] if whole < 0 else row[offset : offset + low]
    return data.decode() if name == "STRING" else data


def header_bytes(count):
    return (count + 71) // 64 * 8


def decode(data, fields):
    """A binary row, after its number of columns."""
    assert int.from_bytes(data[:4], "big") == len(fields)
    row, start = data[4:], header_bytes(len(fields))
    return [
        None if row[1 + i // 8] >> i % 8 & 1 else decode_value(row, start + 8 * i, field["type"])
        for i, field in enumerate(fields)
    ]


def bucket_of(values, fields, count):
    """For keys of plain numbers and strings; None for any other."""
    head, rest = bytearray(header_bytes(len(fields))), b""
    outside = len(head) + 8 * len(fields)
    for i, (value, field) in enumerate(zip(values, fields)):
        name, slot = field["type"].split()[0], b""
        if name not in NUMBERS and name != "STRING":
            return None
        if value is None:
            head[1 + i // 8] |= 1 << i % 8
        elif name in NUMBERS:
            slot = struct.pack("<" + NUMBERS[name], value)
        elif len(data := value.encode()) < 8:
            slot = data.ljust(7, b"\0") + bytes([0x80 + len(data)])
        else:
            slot = struct.pack("<II", len(data), outside + len(rest))
            rest += data + bytes(-len(data) % 8)
        head += slot.ljust(8, b"\0")
    return abs(mmh3.hash(bytes(head) + rest, 42)) % count


def fields_named(schema, names):
    return [field for name in names for field in schema["fields"] if field["name"] == name]


def sort_key(schema):
    return [name for name in schema["primaryKeys"] if name not in schema["partitionKeys"]]


def check_statistics(statistics, fields, rows):
    lowers, uppers = (decode(statistics[name], fields) for name in ("_MIN_VALUES", "_MAX_VALUES"))
    counts = statistics["_NULL_COUNTS"]
    for field, lower, upper, nulls in zip(fields, lowers, uppers, counts, strict=True):
        values = [row[field["name"]] for row in rows if row[field["name"]] is not None]
        assert nulls == len(rows) - len(values), field
        if values and field["type"].split()[0] in ("INT", "BIGINT"):
            assert (lower, upper) == (min(values), max(values)), field
        assert lower is None or all(lower <= value for value in values), field
        assert upper is None or all(value <= upper for value in values), field


def partition_of(entry, schema):
    names = schema["partitionKeys"]
    return dict(zip(names, decode(entry["_PARTITION"], fields_named(schema, names))))


def plan(warehouse, table, where):
    folder = Path(warehouse, "default.db", table)
    schemas, snapshots = numbered(folder, "schema"), numbered(folder, "snapshot")
    schema, live = schemas[max(schemas)], {}
    if not snapshots:
        return schemas, [], where
    assert list(snapshots) == list(range(min(snapshots), max(snapshots) + 1))
    snapshot = snapshots[max(snapshots)]
    lists = [records(folder, snapshot[name]) for name in ("baseManifestList", "deltaManifestList")]
    for manifest in lists[0] + lists[1]:
        entries = records(folder, manifest["_FILE_NAME"])
        kinds = [entry["_KIND"] for entry in entries]
        assert manifest["_NUM_ADDED_FILES"] == kinds.count(0)
        assert manifest["_NUM_DELETED_FILES"] == kinds.count(1)
        partitions = [partition_of(entry, schema) for entry in entries]
        fields = fields_named(schema, schema["partitionKeys"])
        check_statistics(manifest["_PARTITION_STATS"], fields, partitions)
        for entry in entries:
            file = entry["_FILE"]
            identity = entry["_PARTITION"], entry["_BUCKET"], file["_LEVEL"], file["_FILE_NAME"]
            assert (identity in live) == (entry["_KIND"] == 1)
            if live.pop(identity, None) is None:
                live[identity] = entry
    assert snapshot["totalRecordCount"] == sum(e["_FILE"]["_ROW_COUNT"] for e in live.values())
    return schemas, list(live.values()), where


def locate(folder, entry, partition):
    file = entry["_FILE"]
    if file["_EXTERNAL_PATH"]:
        return Path(file["_EXTERNAL_PATH"].removeprefix("file://"))
    for name, value in partition.items():
        assert not isinstance(value, (bool, datetime, time)), "Java spells it in another way"
        assert value is None or isinstance(value, (int, str, date))
        is_blank = value is None or not str(value).strip()
        folder /= f"{name}={'__DEFAULT_PARTITION__' if is_blank else value}"
    return folder / f"bucket-{entry['_BUCKET']}" / file["_FILE_NAME"]


def check_keys(file, schema, rows):
    names = sort_key(schema)
    fields = fields_named(schema, names)
    keys = [[row[f"_KEY_{name}"] for name in names] for row in rows]
    assert keys == [[row[name] for name in names] for row in rows]
    assert all(left < right for left, right in zip(keys, keys[1:]))
    assert [decode(file[name], fields) for name in ("_MIN_KEY", "_MAX_KEY")] == [keys[0], keys[-1]]
    check_statistics(file["_KEY_STATS"], fields, rows)
    assert file["_DELETE_ROW_COUNT"] == sum(row["_VALUE_KIND"] == DELETED for row in rows)
    for row in rows:
        assert file["_MIN_SEQUENCE_NUMBER"] <= row["_SEQUENCE_NUMBER"]
        assert row["_SEQUENCE_NUMBER"] <= file["_MAX_SEQUENCE_NUMBER"]


def read_file(folder, entry, schema):
    file, partition = entry["_FILE"], partition_of(entry, schema)
    path = locate(folder, entry, partition)
    assert path.resolve().is_relative_to(folder.resolve())
    rows = pyarrow.parquet.ParquetFile(path).read().to_pylist()
    assert (file["_FILE_SIZE"], file["_ROW_COUNT"]) == (path.stat().st_size, len(rows))
    assert all(partition.items() <= row.items() for row in rows)
    check_statistics(file["_VALUE_STATS"], schema["fields"], rows)
    if schema["primaryKeys"]:
        check_keys(file, schema, rows)
    if entry["_TOTAL_BUCKETS"] > 0:
        listed = schema["options"].get("bucket-key")
        names = listed.split(",") if listed else sort_key(schema)
        fields, count = fields_named(schema, names), entry["_TOTAL_BUCKETS"]
        found = {bucket_of([row[name] for name in names], fields, count) for row in rows}
        assert found <= {entry["_BUCKET"], None}
    return rows


def matches(row, where):
    value, test = row[where[0]], where[1]
    if test in OPERATORS:
        return value is not None and getattr(operator, OPERATORS[test])(value, where[2])
    return {"is null": value is None, "is not null": value is not None}[test]


def read(warehouse, table, planned):
    schemas, entries, where = planned
    newest, versions = schemas[max(schemas)], []
    for entry in entries:
        schema = schemas[entry["_FILE"]["_SCHEMA_ID"]]
        names = {field["id"]: field["name"] for field in schema["fields"]}
        for row in read_file(Path(warehouse, "default.db", table), entry, schema):
            now = {field["name"]: row.get(names.get(field["id"])) for field in newest["fields"]}
            key = entry["_BUCKET"], *(now[name] for name in newest["primaryKeys"])
            versions.append((row.get("_SEQUENCE_NUMBER"), row.get("_VALUE_KIND"), key, now))
    if newest["primaryKeys"]:
        assert len({(version[0], version[2]) for version in versions}) == len(versions)
        versions = {v[2]: v for v in sorted(versions, key=operator.itemgetter(0))}.values()
    rows = [row for _, kind, _, row in versions if kind != DELETED]
    return [row for row in rows if not where or matches(row, where)]


def columns(warehouse, table):
    return [field["name"] for field in newest_schema(warehouse, table)["fields"]]


def counts(warehouse, table):
    snapshots = numbered(Path(warehouse, "default.db", table), "snapshot")
    return {"snapshots": len(snapshots), "files": len(plan(warehouse, table, None)[1])}


def bucket_count(warehouse, table):
    return int(newest_schema(warehouse, table)["options"]["bucket"])


def publish_schema(warehouse, table, schema):
    schema["id"] += 1
    draft = Path(warehouse, "default.db", table, "schema/.draft")
    draft.write_text(json.dumps(schema))
    draft.rename(draft.with_name(f"schema-{schema['id']}"))


def add_column(warehouse, table, name):
    schema = newest_schema(warehouse, table)
    schema["highestFieldId"] += 1
    schema["fields"].append({"id": schema["highestFieldId"], "name": name, "type": "STRING"})
    publish_schema(warehouse, table, schema)


def drop_column(warehouse, table, name):
    schema = newest_schema(warehouse, table)
    schema["fields"] = [field for field in schema["fields"] if field["name"] != name]
    publish_schema(warehouse, table, schema)
