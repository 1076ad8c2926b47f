hot_units += {
  'captures': ['node/capture.cpp', 'node/capture_desk.cpp', 'node/live_capture.cpp', 'node/pcapng.cpp',
    'node/pcapng_reader.cpp'],
  'virtual-switch': ['node/interface_hub.cpp', 'node/replay.cpp', 'node/replay_sender.cpp', 'node/virtual_switch.cpp'],
}
cold_units += {
  'live-switch': ['node/live_hardware.cpp', 'node/live_switch.cpp', 'node/live_switch_change.cpp', 'node/own_stack.cpp',
    'node/process.cpp', 'node/sockets.cpp'],
  # Alone, since Boost.Asio takes as long as a unit may.
  'bgp-sockets': ['node/bgp_sockets.cpp'],
  'config-history': ['node/card_view.cpp', 'node/config_history.cpp', 'node/config_keeper.cpp', 'node/draft_file.cpp',
    'node/litter.cpp', 'node/mounts.cpp'],
}
