# These go into the verbs library too, so they may use no library but libmnl.
portable_units += {
  'os': ['os/files.cpp', 'os/netlink.cpp', 'os/poller.cpp', 'os/scheduling.cpp', 'os/signals.cpp',
    'os/unix_socket.cpp'],
}
cold_units += {
  'event-loop': ['os/event_loop.cpp'],
  'os-commands': ['os/capabilities.cpp', 'os/child_pool.cpp', 'os/draft_file.cpp', 'os/interfaces.cpp', 'os/log.cpp',
    'os/memory.cpp', 'os/mounts.cpp', 'os/namespaces.cpp', 'os/packet_socket.cpp', 'os/parallel_for.cpp',
    'os/process.cpp', 'os/service_manager.cpp', 'os/tcp_socket.cpp', 'os/temporary_path.cpp', 'os/tun.cpp'],
}
