# A copy of weft whose pci ports are the models of fake_nic.hpp. The wrapped function is std::filesystem::status.
executable('weft', 'ethdev.cpp', objects: weft.extract_all_objects(recursive: false), dependencies: weft_dep,
  override_options: ['optimization=0'],
  link_args: ['-Wl,--wrap=_ZNSt10filesystem6statusERKNS_7__cxx114pathERSt10error_code']
    + (get_option('b_pie') ? [] : ['-no-pie']))
