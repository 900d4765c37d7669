parquet = declare_dependency(
  dependencies: [math, row, zlib, zstd],
  link_with: static_library('parquet',
    'bloom.c', 'bounds.c', 'decoder.c', 'delta.c', 'dictionary.c', 'directory.c', 'encoder.c', 'footer.c',
    'format.c', 'hybrid.c', 'index.c', 'plain.c', 'reader.c', 'values.c', 'writer.c',
    dependencies: [math, row, zlib, zstd]))
