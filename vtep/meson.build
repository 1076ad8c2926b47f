hot_units += {
  'vtep': ['vtep/encap.cpp'],
}
