dataplane_sources = files(
  'af_packet.cpp',
  'affinity.cpp',
  'devargs.cpp',
  'eal.cpp',
  'ethdev.cpp',
  'kernel_device.cpp',
  'lazy_mempool.cpp',
  'link_monitor.cpp',
  'mbuf_pool.cpp',
  'memif_guard.cpp',
  'nic_offloads.cpp',
  'tap.cpp',
  'unix_socket.cpp',
  'vhost.cpp',
  'worker.cpp',
)
dataplane_needs = [pipeline_dep, fmt, spdlog, threads]
dataplane_dep = declare_dependency(
  link_with: static_library('dataplane', dataplane_sources, include_directories: root, dependencies: dataplane_needs),
  include_directories: root,
  dependencies: dataplane_needs)
