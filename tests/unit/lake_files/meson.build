test('lake-files', executable('test-lake-files',
  'cells.c', 'data_file.c',
  dependencies: [lake, support]),
  suite: 'unit', timeout: 120)
