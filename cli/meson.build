cli_sources = files(
  'check.cpp',
  'decode.cpp',
  'decode/layers.cpp',
  'decode/line.cpp',
  'decode/lldp.cpp',
  'decode/roce.cpp',
  'decode/uet.cpp',
  'render.cpp',
  'replay.cpp',
  'run.cpp',
  'show.cpp',
  'sim.cpp',
  'sim_summary.cpp',
  'stop_signal.cpp',
  'table.cpp',
)
cli_needs = [lab_dep]
cli_dep = declare_dependency(
  link_with: static_library('cli', cli_sources, include_directories: root, dependencies: cli_needs),
  include_directories: root,
  dependencies: cli_needs)
