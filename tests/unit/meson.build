# One program for each folder of the source.
subdir('support')
subdir('base')
subdir('row')
subdir('text')
subdir('route')
subdir('parquet')
subdir('table')
subdir('sql')
