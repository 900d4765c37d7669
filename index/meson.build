index = declare_dependency(
  dependencies: [base, lmdb],
  link_with: static_library('index', 'database.c', 'records.c', dependencies: [base, lmdb]))
