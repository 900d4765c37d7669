test('row', executable('test-row',
  'batch.c', 'order.c', 'row_set.c', 'schema.c',
  dependencies: [support]),
  suite: 'unit', timeout: 120)
