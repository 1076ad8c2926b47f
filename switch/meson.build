hot_units += {
  'virtual-switch': ['switch/replay.cpp', 'switch/replay_sender.cpp', 'switch/virtual_switch.cpp'],
}
cold_units += {
  'live-switch': ['switch/live_hardware.cpp', 'switch/live_switch.cpp', 'switch/live_reconfiguration.cpp',
    'switch/control_plane.cpp', 'switch/link_monitor.cpp', 'switch/switch_api.cpp', 'switch/worker_pool.cpp',
    'switch/own_stack.cpp', 'switch/bgp_bindings.cpp'],
  # Alone, since Boost.Asio takes as long as a unit may.
  'bgp-sockets': ['switch/bgp_sockets.cpp'],
}
