portable_units += {
  'net': ['net/address.cpp', 'net/attachment.cpp', 'net/checksum.cpp', 'net/coalescer.cpp', 'net/offload.cpp',
    'net/prefix_table.cpp', 'net/bgp_route.cpp'],
}
