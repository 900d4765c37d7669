service = declare_dependency(
  dependencies: [table],
  link_with: static_library('service',
    'scheduler.c',
    dependencies: [table]))
