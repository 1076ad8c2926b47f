pipeline_sources = files(
  'aggregator.cpp',
  'edge/dcqcn_port.cpp',
  'edge/flow_pacer.cpp',
  'edge/pair_finder.cpp',
  'edge/uet_edge.cpp',
  'edge/uet_egress.cpp',
  'edge/uet_greeter.cpp',
  'edge/uet_ingress.cpp',
  'edge/uet_ingress_lanes.cpp',
  'edge/uet_link.cpp',
  'punt_policer.cpp',
  'shard.cpp',
  'shard_burst.cpp',
  'shard_forwarding.cpp',
  'shard_layout.cpp',
  'shard_probe.cpp',
  'shard_screen.cpp',
  'shard_transport.cpp',
)
pipeline_needs = [transport_dep, qos_dep, vtep_dep]
# Never compiled as one file, in which gnu::flatten would inline it all into each burst's loop.
pipeline_dep = declare_dependency(
  link_with: static_library('pipeline', pipeline_sources, include_directories: root, dependencies: pipeline_needs,
    override_options: ['unity=off']),
  include_directories: root,
  dependencies: pipeline_needs)
