net_sources = files(
  'address.cpp',
  'attachment.cpp',
  'checksum.cpp',
  'coalescer.cpp',
  'offload.cpp',
  'prefix_table.cpp',
  'table_allocator.cpp',
  'text.cpp',
  'unit_text.cpp',
)
net_needs = []
net_dep = declare_dependency(
  link_with: static_library('net', net_sources, include_directories: root, dependencies: net_needs,
    kwargs: for_verbs),
  include_directories: root,
  dependencies: net_needs)
