"""read_parquet.py OUT FILE...: pickles what pyarrow makes of each file. Runs under the readers'
python, which has no pytest."""

import pickle
import sys

import pyarrow.parquet


def describe(path):
    file = pyarrow.parquet.ParquetFile(path, page_checksum_verification=True)
    table = file.read()
    table.validate(full=True)
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    chunks = [group.column(i) for group in groups for i in range(group.num_columns)]
    return {
        "types": {field.name: str(field.type) for field in table.schema},
        "required": [field.name for field in table.schema if not field.nullable],
        "ids": {field.name: int(field.metadata[b"PARQUET:field_id"]) for field in table.schema},
        "codecs": {chunk.compression for chunk in chunks},
        "encodings": {
            encoding
            for chunk in chunks
            for encoding in chunk.encodings
            if not chunk.path_in_schema.startswith("__bucketfs_")
        },
        "first_chunk_end": 4 + chunks[0].total_compressed_size,
        "rows": table.select(
            [name for name in table.column_names if not name.startswith("__bucketfs_")]
        ).to_pylist(),
    }


if __name__ == "__main__":
    with open(sys.argv[1], "wb") as out:
        pickle.dump([describe(path) for path in sys.argv[2:]], out)
