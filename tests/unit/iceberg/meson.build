test('iceberg', executable('test-iceberg',
  'catalog.c', 'fixture.c', 'snapshots.c', 'types.c',
  dependencies: [lake, support]),
  suite: 'unit', timeout: 120)
