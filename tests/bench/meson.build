executable('vhost-load', 'main.cpp', 'options.cpp', 'port.cpp',
  cpp_args: ['-DALLOW_EXPERIMENTAL_API'] + meson.get_compiler('cpp').get_supported_arguments('-mprfchw'),
  dependencies: dependency('libdpdk', version: '>=22.11', include_type: 'system'),
  override_options: ['cpp_std=gnu++20', 'warning_level=2'],
  build_by_default: false)
