test('service',
  executable('test-service', '../table/fixture.c', 'tiering.c', 'time.c',
    dependencies: [service, sql, support]),
  timeout: 120)
