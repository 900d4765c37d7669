support = declare_dependency(
  dependencies: [criterion, math, row],
  link_with: static_library('support', 'random.c', dependencies: [criterion, row]))
