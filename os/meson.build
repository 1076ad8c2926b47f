portable_units += {
  'os': ['os/local_socket.cpp', 'os/netlink.cpp', 'os/poller.cpp'],
}
cold_units += {
  'event-loop': ['os/event_loop.cpp'],
  'os-commands': ['os/link_monitor.cpp', 'os/unix_socket.cpp', 'os/log.cpp', 'os/side_by_side.cpp', 'os/process.cpp',
    'os/draft_file.cpp', 'os/litter.cpp', 'os/mounts.cpp', 'os/child_pool.cpp'],
}
