parquet = declare_dependency(
  dependencies: [row, zlib, zstd],
  link_with: static_library('parquet',
    'bounds.c', 'decoder.c', 'delta.c', 'dictionary.c', 'directory.c', 'encoder.c', 'footer.c',
    'format.c', 'hybrid.c', 'plain.c', 'reader.c', 'values.c', 'writer.c',
    dependencies: [row, zlib, zstd]))
