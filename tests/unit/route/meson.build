test('route', executable('test-route', 'partition.c', dependencies: [support, route]))
