route = declare_dependency(
  dependencies: [text, zlib],
  link_with: static_library('route',
    'bucket.c',
    'partition.c',
    'percent.c',
    'shard.c',
    dependencies: [text, zlib]))
