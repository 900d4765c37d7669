test('text', executable('test-text',
  'inference.c', 'spellings.c',
  'framing.c', 'harness.c', 'mapping.c', 'round_trip.c', 'values.c',
  'discovery.c', 'layouts.c', 'packing.c',
  'printer.c', 'quick.c',
  dependencies: [support, text]),
  suite: 'unit', timeout: 120)
