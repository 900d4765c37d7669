test('table',
  executable('test-table', 'clustering.c',
    'durability.c', 'evolve.c', 'fixture.c', 'keys.c', 'loads.c', 'model.c', 'sorting.c',
    'failing.c', 'overtaking.c', 'streams.c', 'upkeep.c',
    dependencies: [support, table]),
  timeout: 120)
