text = declare_dependency(
  dependencies: [math, row, zlib, zstd],
  link_with: static_library('text',
    'epoch.c', 'evidence.c', 'infer.c', 'spelt_moment.c', 'spelt_number.c',
    'base64.c', 'cell.c', 'delimited.c', 'digits.c', 'framer.c', 'header.c',
    'json.c', 'moment.c', 'novelty.c', 'number.c', 'object.c', 'parser.c', 'parser_config.c', 'print.c', 'scalar.c',
    'shortest.c', 'sniff.c', 'split.c', 'target.c',
    'discover.c', 'mapping.c', 'nesting.c', 'opening.c', 'stream.c', 'survey.c', 'transcode.c',
    'unpack.c',
    'column_text.c', 'printer.c',
    'cell_ends.c', 'express.c', 'quick_cell.c', 'quick_csv.c', 'quick_json.c',
    dependencies: [math, row, zlib, zstd]))
