test('mount',
  executable('test-mount', '../table/fixture.c', 'gate.c',
    dependencies: [mount, support]))
