criterion = dependency('criterion', required: get_option('tests'))
if criterion.found()
  subdir('unit')
endif
subdir('fuzz')
subdir('faults')
