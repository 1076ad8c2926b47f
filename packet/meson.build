hot_units += {
  'packet': ['packet/heap_pool.cpp', 'packet/kept_packet.cpp', 'packet/packet.cpp', 'packet/zero_tails.cpp'],
}
