test('route', executable('test-route', 'curve.c', 'partition.c', 'zone.c',
  dependencies: [support, route]))
