portable_units += {
  'hub': ['verbs/hub/gid_table.cpp', 'verbs/hub/host_counters.cpp', 'verbs/hub/hub.cpp', 'verbs/hub/qp_report.cpp',
    'verbs/hub/shared_port.cpp', 'verbs/hub/sources.cpp', 'verbs/hub/sysfs.cpp', 'verbs/hub/sysfs_updater.cpp'],
}
verbs_units += {
  'verbs-abi': ['verbs/abi/cm.cpp', 'verbs/abi/cm_addresses.cpp', 'verbs/abi/cm_endpoints.cpp',
    'verbs/abi/completions.cpp', 'verbs/abi/context.cpp', 'verbs/abi/memory.cpp', 'verbs/abi/newer_verbs.cpp',
    'verbs/abi/queues.cpp', 'verbs/abi/unmap.cpp', 'verbs/abi/windows.cpp', 'verbs/abi/work_builder.cpp'],
  'verbs-cm': ['verbs/cm/bindings.cpp', 'verbs/cm/connection.cpp', 'verbs/cm/local_port.cpp', 'verbs/cm/manager.cpp',
    'verbs/cm/negotiation.cpp', 'verbs/cm/route.cpp', 'verbs/device/unmap_watch.cpp'],
  'verbs-device': ['verbs/device/addresses.cpp', 'verbs/device/completion_queue.cpp', 'verbs/device/device.cpp',
    'verbs/device/guarded_copy.cpp', 'verbs/device/link.cpp', 'verbs/device/next_hop.cpp', 'verbs/device/qp_memory.cpp',
    'verbs/device/queue_pair.cpp', 'verbs/device/queue_pair_table.cpp', 'verbs/device/regions.cpp',
    'verbs/device/qp_attributes.cpp', 'verbs/device/qp_reporter.cpp', 'verbs/device/send_queue.cpp',
    'verbs/device/work_requests.cpp', 'verbs/device/windows.cpp'],
}
# These see none of rdma-core's headers, and are built alike in every flavour: dlsym.cpp says why.
verbs_loader_files = files('abi/dlsym.cpp', 'abi/next_definition.cpp', 'abi/unsupported.cpp')
