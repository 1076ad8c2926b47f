portable_units += {
  'base': ['base/table_allocator.cpp', 'base/text.cpp', 'base/unit_text.cpp'],
}
