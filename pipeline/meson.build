hot_units += {
  'shard': ['pipeline/aggregator.cpp', 'pipeline/layout.cpp', 'pipeline/punt_policer.cpp', 'pipeline/shard.cpp',
    'pipeline/shard_layout.cpp', 'pipeline/shard_oversize.cpp', 'pipeline/shard_probe.cpp',
    'pipeline/shard_screen.cpp', 'pipeline/shard_transport.cpp'],
  # Each of these two is alone, since what the compiler inlines into a burst's loop depends on all that its unit holds.
  'shard-burst': ['pipeline/shard_burst.cpp'],
  'shard-forwarding': ['pipeline/shard_forwarding.cpp'],
  'edge-dcqcn': ['pipeline/edge/dcqcn_port.cpp', 'pipeline/edge/flow_pacer.cpp', 'pipeline/edge/pair_finder.cpp'],
  'edge-uet': ['pipeline/edge/uet_edge.cpp', 'pipeline/edge/uet_egress.cpp', 'pipeline/edge/uet_greeter.cpp',
    'pipeline/edge/uet_ingress.cpp', 'pipeline/edge/uet_ingress_lanes.cpp', 'pipeline/edge/uet_link.cpp'],
}
