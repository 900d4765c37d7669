test('mount',
  executable('test-mount', 'gate.c', '../table/fixture.c',
    dependencies: [mount, support]))
