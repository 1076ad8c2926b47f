packet_sources = files(
  'heap_pool.cpp',
  'packet.cpp',
  'zero_tails.cpp',
)
packet_needs = [net_dep, dpdk, boost]
packet_dep = declare_dependency(
  link_with: static_library('packet', packet_sources, include_directories: root, dependencies: packet_needs),
  include_directories: root,
  dependencies: packet_needs)
