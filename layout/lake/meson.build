lake = declare_dependency(
  dependencies: [jansson, parquet, route],
  link_with: static_library('lake',
    'folder_warehouse.c',
    'lake.c',
    'warehouse.c',
    dependencies: [jansson, parquet, route]))
