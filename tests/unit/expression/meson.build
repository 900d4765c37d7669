test('expression',
  executable('test-expression', 'blocks.c', 'expression.c', dependencies: [expression, support]),
  suite: 'unit')
