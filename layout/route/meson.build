route = declare_dependency(
  dependencies: [murmurhash, text, zlib],
  link_with: static_library('route',
    'binary_row.c',
    'bucket.c',
    'curve.c',
    'partition.c',
    'percent.c',
    'period.c',
    'shard.c',
    'transform.c',
    'zone.c',
    'zone_rule.c',
    dependencies: [murmurhash, text, zlib]))
