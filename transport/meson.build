transport_sources = files(
  'dcqcn/parameters.cpp',
  'dcqcn/reaction_point.cpp',
  'roce/frame.cpp',
  'roce/icrc.cpp',
  'roce/opcode.cpp',
  'schemes.cpp',
)
transport_needs = [net_dep, isal]
transport_dep = declare_dependency(
  link_with: static_library('transport', transport_sources, include_directories: root, dependencies: transport_needs),
  include_directories: root,
  dependencies: transport_needs)
