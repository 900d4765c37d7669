row = declare_dependency(
  dependencies: [base, roaring],
  link_with: static_library('row',
    'batch.c',
    'convert.c',
    'order.c',
    'packed.c',
    'packed_strings.c',
    'packed_words.c',
    'row_set.c',
    'schema.c',
    'type.c',
    'value.c',
    dependencies: [base, roaring]))
