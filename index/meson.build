index = declare_dependency(
  dependencies: [base, lmdb, threads],
  link_with: static_library('index',
    'database.c',
    'database_space.c',
    'database_values.c',
    'keys.c',
    'page.c',
    'pages.c',
    'records.c',
    'users.c',
    dependencies: [base, lmdb, threads]))
