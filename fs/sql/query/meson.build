query_sources = files(
  'accumulator.c', 'bind_items.c', 'bind_keys.c', 'bind_names.c', 'bind_outputs.c', 'bind_settings.c', 'bind_sources.c',
  'emit.c', 'execution.c', 'explain.c', 'formulas.c', 'groups.c', 'hash_join.c', 'key_hash.c',
  'key_table.c', 'outlet.c', 'pipeline.c', 'plan.c', 'run_select.c', 'ordering.c', 'strategy.c',
  'substreams.c')
