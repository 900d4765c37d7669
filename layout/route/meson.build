route = declare_dependency(
  dependencies: [text],
  link_with: static_library('route',
    'bucket.c',
    'partition.c',
    'percent.c',
    dependencies: [text]))
