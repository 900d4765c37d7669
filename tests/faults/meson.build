# The linker's --wrap reaches only what is linked statically.
wrapped_libraries = []
foreach name : ['jansson', 'lmdb', 'xxhash', 'zstd']
  wrapped_libraries += compiler.find_library(name, static: true, required: get_option('tests').enabled(),
    disabler: true)
endforeach

# Not mkdir, which ASan calls before any instrumented code can run.
wrap_arguments = []
foreach name : [
    'aligned_alloc', 'asprintf', 'bfs_worker_start', 'calloc', 'fdatasync', 'ftruncate64', 'malloc',
    'mkdirat', 'open64', 'openat64', 'pread64', 'pwrite64', 'realloc', 'reallocarray',
    'rename', 'renameat2', 'sched_getaffinity', 'strdup', 'strndup', 'syncfs', 'unlink', 'unlinkat',
    'writev']
  wrap_arguments += '-Wl,--wrap=' + name
endforeach
# LMDB knows these by their older names.
foreach name : ['ftruncate', 'open', 'pread', 'pwrite']
  wrap_arguments += ['-Wl,--wrap=' + name, '-Wl,--defsym=__wrap_@0@=__wrap_@0@64'.format(name)]
endforeach

simulate = executable('simulate',
  'calls.c', 'chance.c', 'disk.c', 'expiry.c', 'fault.c', 'observe.c', 'simulate.c', 'steps.c', 'world.c',
  dependencies: [wrapped_libraries, service, sql],
  link_args: wrap_arguments,
  build_by_default: criterion.found())

if criterion.found()
  foreach faults, count : { 'crashes': '200', 'calls': '150', 'syncs': '100', 'allocations': '600' }
    test('simulate-' + faults, simulate, args: [faults, count], timeout: 120)
  endforeach
endif
