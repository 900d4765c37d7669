test('expression',
  executable('test-expression', 'expression.c', dependencies: [expression, support]),
  suite: 'unit')
