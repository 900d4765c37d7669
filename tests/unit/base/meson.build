test('base', executable('test-base',
  'bytes.c', 'map.c', 'radix.c', 'text.c',
  dependencies: [support]),
  suite: 'unit', timeout: 120)
