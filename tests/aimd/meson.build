# A copy of weft and of its verbs library that also have the congestion schemes of aimd.hpp.
aimd_verbs = shared_module('weft-verbs', 'register.cpp', objects: verbs_library.extract_all_objects(recursive: false),
  dependencies: [portable_dep, threads], link_whole: verbs_loader, link_args: verbs_link)
executable('weft', 'register.cpp', objects: weft.extract_all_objects(recursive: false), dependencies: weft_dep,
  link_depends: aimd_verbs, link_args: get_option('b_pie') ? [] : '-no-pie')
