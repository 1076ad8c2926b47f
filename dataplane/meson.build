hot_units += {
  'devices': ['dataplane/af_packet.cpp', 'dataplane/devargs.cpp', 'dataplane/ethdev.cpp', 'dataplane/kernel_device.cpp',
    'dataplane/link_monitor.cpp', 'dataplane/memif_guard.cpp', 'dataplane/nic_offloads.cpp', 'dataplane/tap.cpp',
    'dataplane/unix_socket.cpp', 'dataplane/vhost.cpp'],
  'workers': ['dataplane/affinity.cpp', 'dataplane/eal.cpp', 'dataplane/lazy_mempool.cpp', 'dataplane/log.cpp',
    'dataplane/mbuf_pool.cpp', 'dataplane/worker.cpp'],
}
cold_units += {
  'device-setup': ['dataplane/kernel_filter.cpp', 'dataplane/side_by_side.cpp'],
}
