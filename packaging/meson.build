# What is installed beside the program and the verbs library.
data_dir = get_option('datadir') / 'weft'
doc_dir = get_option('datadir') / 'doc/weft'

# The demo's driver needs a checkout.
install_subdir('../examples', install_dir: data_dir, exclude_files: 'demo/demo.py', exclude_directories: 'demo/__pycache__')
install_subdir('../schemas', install_dir: data_dir)
install_subdir('../tools/wireshark', install_dir: data_dir)
install_subdir('../docs', install_dir: doc_dir)
install_data('../README.md', '../CHANGELOG.md', '../CONTRIBUTING.md', '../LICENSE', install_dir: doc_dir)

places = {'program': get_option('prefix') / get_option('bindir') / 'weft', 'data_dir': get_option('prefix') / data_dir}
configure_file(input: 'weft.service.in', output: 'weft.service', configuration: places,
  install_dir: get_option('systemd_unit_dir'))
install_data('bgp.conf', 'pci.conf', install_dir: data_dir / 'systemd')
# Not in /etc/apparmor.d: it lets every local user have a user namespace, so loading it is the administrator's choice.
configure_file(input: 'weft.apparmor.in', output: 'weft.apparmor', configuration: places, install_dir: data_dir)

if not meson.can_run_host_binaries()
  warning('This cross build has no exe_wrapper, so it has no man pages or shell completions.')
  subdir_done()
endif
python = find_program('python3')
commands = custom_target(output: 'commands.json', capture: true,
  command: executable('describe-commands', '../cli/describe_commands.cpp', dependencies: weft_dep,
    override_options: ['optimization=0']))
generated = [custom_target('manual', input: ['manual.py', commands], output: 'man1', install: true, install_dir: get_option('mandir'),
  command: [python, '@INPUT@', '@OUTPUT@', meson.project_version(), get_option('prefix') / doc_dir])]
foreach shell : [['bash', 'weft', 'bash-completion/completions'],
                 ['fish', 'weft.fish', 'fish/vendor_completions.d'],
                 ['zsh', '_weft', 'zsh/vendor-completions']]
  generated += custom_target(shell[0] + '-completion', input: ['completion.py', commands], output: shell[1], capture: true,
    command: [python, '@INPUT@', shell[0]], install: true, install_dir: get_option('datadir') / shell[2])
endforeach
alias_target('installable', weft, generated)
