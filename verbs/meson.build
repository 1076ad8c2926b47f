# The side that weft itself runs, and what the library shares with it.
hub_sources = files(
  'hub/hub.cpp',
  'hub/local_socket.cpp',
  'hub/netlink.cpp',
  'hub/poller.cpp',
  'hub/shared_port.cpp',
  'hub/sources.cpp',
)
hub_needs = [transport_dep, mnl]
verbs_dep = declare_dependency(
  link_with: static_library('hub', hub_sources, include_directories: root, dependencies: hub_needs, kwargs: for_verbs),
  include_directories: root,
  dependencies: hub_needs)

library_sources = files(
  'abi/cm.cpp',
  'abi/cm_addresses.cpp',
  'abi/cm_endpoints.cpp',
  'abi/completions.cpp',
  'abi/context.cpp',
  'abi/memory.cpp',
  'abi/queues.cpp',
  'abi/unsupported.cpp',
  'abi/work_builder.cpp',
  'cm/connection.cpp',
  'cm/manager.cpp',
  'device/addresses.cpp',
  'device/completion_queue.cpp',
  'device/device.cpp',
  'device/guarded_copy.cpp',
  'device/link.cpp',
  'device/queue_pair.cpp',
  'device/queue_pair_states.cpp',
  'device/regions.cpp',
)
# A program may bring a C++ runtime of its own, so the library keeps a private one. The sanitisers need the shared one.
library_link = ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete']
if get_option('b_sanitize') == 'none'
  library_link += ['-static-libstdc++']
endif
verbs_library = shared_module('weft-verbs', library_sources, dependencies: [verbs_dep, rdma_headers, threads],
  cpp_args: '-DWEFT_VERSION="@0@"'.format(meson.project_version()), link_args: library_link,
  link_depends: 'exports.map', install: true, install_dir: get_option('libdir') / 'weft')
