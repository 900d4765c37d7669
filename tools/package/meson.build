# What is installed beside the command.
command_path = get_option('prefix') / get_option('bindir') / 'bucketfs'

# mount(8) looks for helpers in /sbin alone. Any other prefix is taken to be a private one.
helper_folder = get_option('prefix') == '/usr/local' ? '/sbin' : get_option('sbindir')
foreach name : ['mount.bucketfs', 'mount.fuse.bucketfs']
  install_symlink(name, pointing_to: command_path, install_dir: helper_folder)
endforeach

configure_file(input: 'bucketfs@.service.in', output: 'bucketfs@.service',
  configuration: {'command': command_path},
  install_dir: 'lib/systemd/system')
install_data('example.conf', install_dir: get_option('datadir') / 'doc/bucketfs/examples')
install_data('completion.sh', rename: 'bucketfs', install_mode: 'rw-r--r--',
  install_dir: get_option('datadir') / 'bash-completion/completions')

# The pages quote the command's own help, so a cross build needs a way to run it.
if meson.can_run_host_binaries()
  manual = [find_program('python3'), files('manual.py')]
  foreach page : ['bucketfs.1', 'bucketfs.7', 'mount.bucketfs.8']
    custom_target(page, input: page + '.in', output: page,
      command: [manual, bucketfs, '@INPUT@', '@OUTPUT@'],
      depend_files: files('../../docs/files.md', '../../docs/options.md', '../../docs/sql.md'),
      install: true, install_dir: get_option('mandir') / 'man' + page.split('.')[-1])
  endforeach
  install_symlink('mount.fuse.bucketfs.8', pointing_to: 'mount.bucketfs.8',
    install_dir: get_option('mandir') / 'man8')
endif
