lake = declare_dependency(
  dependencies: [jansson, parquet, route, zlib, zstd],
  link_with: static_library('lake',
    'avro_codec.c',
    'avro_reader.c',
    'avro_schema.c',
    'avro_writer.c',
    'folder_warehouse.c',
    'lake.c',
    'warehouse.c',
    dependencies: [jansson, parquet, route, zlib, zstd]))
