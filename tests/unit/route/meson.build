test('route', executable('test-route', 'partition.c', 'zone.c', dependencies: [support, route]))
