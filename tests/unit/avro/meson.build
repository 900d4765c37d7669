test('avro', executable('test-avro', 'avro.c', dependencies: [lake, support]), suite: 'unit')
