test('parquet', executable('test-parquet',
  'damage.c', 'faults.c', 'file.c', 'round_trip.c', 'statistics.c',
  dependencies: [parquet, support]),
  suite: 'unit', timeout: 120)
