hot_units += {
  'qos': ['qos/credit_link.cpp', 'qos/egress_port_inspection.cpp', 'qos/headroom.cpp', 'qos/journal.cpp',
    'qos/pause_gate.cpp', 'qos/reconfigure.cpp', 'qos/shard_exchange.cpp', 'qos/shared_buffer.cpp',
    'qos/shared_buffer_ledger.cpp', 'qos/trim.cpp'],
  # Each of these two is alone, since gnu::flatten would inline the rest of its unit, rare paths and all.
  'egress-port': ['qos/egress_port.cpp'],
  'traffic-manager': ['qos/traffic_manager.cpp'],
}
