hot_units += {
  'qos': ['qos/buffer_ledger.cpp', 'qos/egress_queues.cpp', 'qos/flow_control/credit_link.cpp',
    'qos/flow_control/flow_control.cpp', 'qos/flow_control/pause_gate.cpp', 'qos/frame_queue.cpp', 'qos/headroom.cpp',
    'qos/journal.cpp', 'qos/port_arbiter.cpp', 'qos/port_slice.cpp',
    'qos/shard_exchange.cpp', 'qos/shared_buffer.cpp', 'qos/trim.cpp'],
  # Each of these two is alone, since gnu::flatten would inline the rest of its unit, rare paths and all.
  'egress-port': ['qos/egress_port.cpp', 'qos/transmitter.cpp'],
  'traffic-manager': ['qos/traffic_manager.cpp'],
}
