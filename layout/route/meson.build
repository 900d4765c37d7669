route = declare_dependency(
  dependencies: [text, zlib],
  link_with: static_library('route',
    'bucket.c',
    'curve.c',
    'partition.c',
    'percent.c',
    'period.c',
    'shard.c',
    'transform.c',
    'zone.c',
    'zone_rule.c',
    dependencies: [text, zlib]))
