test('service',
  executable('test-service', 'time.c', '../table/fixture.c', dependencies: [support, service]))
