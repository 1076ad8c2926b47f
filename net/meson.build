portable_units += {
  'net': ['net/address.cpp', 'net/checksum.cpp'],
}
