cli_sources = files(
  'check.cpp',
  'render.cpp',
  'replay.cpp',
  'run.cpp',
  'show.cpp',
  'stop_signal.cpp',
  'table.cpp',
)
cli_needs = [node_dep]
cli_dep = declare_dependency(
  link_with: static_library('cli', cli_sources, include_directories: root, dependencies: cli_needs),
  include_directories: root,
  dependencies: cli_needs)
