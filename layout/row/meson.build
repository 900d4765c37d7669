row = declare_dependency(
  dependencies: base,
  link_with: static_library('row',
    'batch.c', 'packed.c', 'schema.c', 'type.c', 'value.c',
    dependencies: base))
