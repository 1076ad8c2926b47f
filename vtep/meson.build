vtep_sources = files(
  'encap.cpp',
)
vtep_needs = [packet_dep]
vtep_dep = declare_dependency(
  link_with: static_library('vtep', vtep_sources, include_directories: root, dependencies: vtep_needs),
  include_directories: root,
  dependencies: vtep_needs)
