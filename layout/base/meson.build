base = declare_dependency(
  include_directories: root,
  dependencies: xxhash,
  link_with: static_library('base',
    'buffer.c', 'clock.c', 'error.c', 'event.c', 'io.c', 'map.c', 'radix.c',
    'suggest.c', 'units.c', 'utf8.c',
    include_directories: root,
    dependencies: xxhash))
