hot_units += {
  'devices': ['dataplane/af_packet.cpp', 'dataplane/devargs.cpp', 'dataplane/ethdev.cpp', 'dataplane/kernel_device.cpp',
    'dataplane/memif_guard.cpp', 'dataplane/nic_offloads.cpp', 'dataplane/tap.cpp', 'dataplane/vhost.cpp',
    'dataplane/ethdev_interfaces.cpp', 'dataplane/ethdev_queues.cpp', 'dataplane/ethdev_statistics.cpp',
    'dataplane/nic_control.cpp', 'dataplane/nic_drivers.cpp', 'dataplane/resident_mempool.cpp'],
  'workers': ['dataplane/eal.cpp', 'dataplane/lazy_mempool.cpp', 'dataplane/mbuf_pool.cpp', 'dataplane/worker.cpp',
    'dataplane/kernel_filter.cpp', 'dataplane/coalescer.cpp', 'dataplane/segmenter.cpp'],
}
