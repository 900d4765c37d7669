test('table',
  executable('test-table', 'clustering.c', 'damage.c',
    'durability.c', 'evolve.c', 'fixture.c', 'keys.c', 'loads.c', 'model.c', 'sorting.c',
    'failing.c', 'overtaking.c', 'scanning.c', 'scans.c', 'streams.c', 'tails.c', 'upkeep.c',
    dependencies: [support, table]),
  timeout: 120)
