transport_sources = files(
  'dcqcn/parameters.cpp',
  'dcqcn/reaction_point.cpp',
  'nic/nic.cpp',
  'nic/queue_pair.cpp',
  'roce/datagram.cpp',
  'roce/frame.cpp',
  'roce/icrc.cpp',
  'roce/opcode.cpp',
  'roce/requester.cpp',
  'roce/responder.cpp',
  'roce/scatter.cpp',
  'roce/work.cpp',
  'schemes.cpp',
)
transport_needs = [net_dep, boost, isal]
transport_dep = declare_dependency(
  link_with: static_library('transport', transport_sources, include_directories: root, dependencies: transport_needs),
  include_directories: root,
  dependencies: transport_needs)
