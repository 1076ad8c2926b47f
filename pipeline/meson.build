hot_units += {
  'shard': ['pipeline/features/aggregation/aggregator.cpp', 'pipeline/layout.cpp', 'pipeline/punt_policer.cpp',
    'pipeline/shard.cpp', 'pipeline/shard_layout.cpp', 'pipeline/shard_oversize.cpp', 'pipeline/shard_probe.cpp',
    'pipeline/shard_screen.cpp', 'pipeline/shard_transport.cpp'],
  # Each of these two is alone, since what the compiler inlines into a burst's loop depends on all that its unit holds.
  'shard-burst': ['pipeline/shard_burst.cpp'],
  'shard-forwarding': ['pipeline/shard_forwarding.cpp'],
  'edge-dcqcn': ['pipeline/features/edge_dcqcn/dcqcn_port.cpp', 'pipeline/features/edge_dcqcn/flow_pacer.cpp',
    'pipeline/features/edge_dcqcn/pair_finder.cpp'],
  'edge-uet': ['pipeline/features/edge_uet/uet_edge.cpp', 'pipeline/features/edge_uet/uet_egress.cpp',
    'pipeline/features/edge_uet/hello_protocol.cpp', 'pipeline/features/edge_uet/uet_ingress.cpp',
    'pipeline/features/edge_uet/uet_ingress_lanes.cpp', 'pipeline/features/edge_uet/uet_link.cpp'],
}
