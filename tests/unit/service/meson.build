test('service',
  executable('test-service', 'tiering.c', 'time.c', '../table/fixture.c',
    dependencies: [service, sql, support]),
  timeout: 120)
