hot_units += {
  'shard': ['pipeline/copp.cpp', 'pipeline/layout.cpp', 'pipeline/messages.cpp', 'pipeline/path_lookup.cpp', 'pipeline/prefix_table.cpp',
    'pipeline/punt_path.cpp', 'pipeline/shard.cpp', 'pipeline/shard_actions.cpp'],
  # Alone, since what the compiler inlines into a burst's loop depends on all that its unit holds.
  'forwarder': ['pipeline/forwarder.cpp'],
  'rewrite': ['pipeline/rewrite/rehearsal.cpp', 'pipeline/rewrite/rewrite_cache.cpp', 'pipeline/rewrite/rewrite_table.cpp'],
  'features': ['pipeline/features/aggregation/aggregation_port.cpp', 'pipeline/features/aggregation/aggregator.cpp',
    'pipeline/features/feature_types.cpp', 'pipeline/features/pkey/pkey.cpp', 'pipeline/features/port_features.cpp',
    'pipeline/features/telemetry/telemetry_port.cpp'],
  'acl': ['pipeline/features/acl/acl.cpp', 'pipeline/features/acl/acl_filter.cpp', 'pipeline/features/acl/rule.cpp'],
  'edge-dcqcn': ['pipeline/features/edge_dcqcn/dcqcn_port.cpp', 'pipeline/features/edge_dcqcn/flow_pacer.cpp',
    'pipeline/features/edge_dcqcn/pacer_account.cpp', 'pipeline/features/edge_dcqcn/pair_finder.cpp',
    'pipeline/features/edge_dcqcn/timing_wheel.cpp'],
  'edge-uet': ['pipeline/features/edge_uet/uet_edge.cpp', 'pipeline/features/edge_uet/uet_egress.cpp',
    'pipeline/features/edge_uet/hello_protocol.cpp', 'pipeline/features/edge_uet/uet_ingress.cpp',
    'pipeline/features/edge_uet/ingress_lanes.cpp', 'pipeline/features/edge_uet/ingress_peers.cpp',
    'pipeline/features/edge_uet/ingress_scheduler.cpp', 'pipeline/features/edge_uet/uet_link.cpp'],
}
