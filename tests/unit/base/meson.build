test('base', executable('test-base',
  'bytes.c', 'map.c', 'text.c',
  dependencies: [support]),
  suite: 'unit', timeout: 120)
