hot_units += {
  'packet': ['packet/heap_pool.cpp', 'packet/packet.cpp', 'packet/zero_tails.cpp'],
}
