test('text', executable('test-text',
  'framing.c', 'harness.c', 'mapping.c', 'round_trip.c', 'values.c',
  dependencies: [support, text]),
  suite: 'unit', timeout: 120)
