project('weft', 'cpp',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: ['cpp_std=gnu++20', 'buildtype=release', 'warning_level=2', 'b_ndebug=if-release',
                    'default_library=static', 'b_staticpic=false', 'b_pie=true'])

compiler = meson.get_compiler('cpp')
# Without fused multiply-add, Arm's results equal x86's.
add_project_arguments('-ffp-contract=off', '-Wshadow', '-Wnon-virtual-dtor', language: 'cpp')
if compiler.get_id() == 'gcc'
  # GCC takes a unity unit's files for headers, where a member of a type from an unnamed namespace would be a mistake.
  add_project_arguments('-Wno-subobject-linkage', language: 'cpp')
  # With its default heap of 128 MB, GCC spends a tenth of a unit's time on collecting garbage.
  add_project_arguments('--param=ggc-min-heapsize=786432', language: 'cpp')
endif
if compiler.get_id() == 'gcc' and compiler.version().version_compare('<13')
  # GCC bug 105329: it sees an overlap in "text" + std::string.
  add_project_arguments('-Wno-restrict', language: 'cpp')
endif
if compiler.get_id() == 'gcc' and compiler.version().version_compare('>=13')
  # It suspects every function that takes a temporary and returns a reference.
  add_project_arguments('-Wno-dangling-reference', language: 'cpp')
endif

# GCC would clear a parsed header's struct with `rep stos`, which takes longer to start than the parsing does.
add_project_arguments(compiler.get_supported_arguments('-mstringop-strategy=libcall'), language: 'cpp')

dpdk = dependency('libdpdk', version: '>=22.11', include_type: 'system')
boost = dependency('boost', version: '>=1.81', include_type: 'system')
fmt = dependency('fmt', include_type: 'system')
spdlog = dependency('spdlog', include_type: 'system')
yaml = dependency('yaml-cpp', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
pcap = dependency('libpcap', include_type: 'system')
isal = dependency('libisal', include_type: 'system')
mnl = dependency('libmnl', include_type: 'system')
# Only to link with: their headers lie with the system's, and one file uses each.
boost_url = dependency('boost', modules: ['url']).partial_dependency(link_args: true)
icu = dependency('icu-uc').partial_dependency(link_args: true)
systemd = dependency('libsystemd').partial_dependency(link_args: true)
# Only the headers: the verbs library stands in for both.
rdma_headers = [dependency('libibverbs').partial_dependency(includes: true, compile_args: true),
                dependency('librdmacm').partial_dependency(includes: true, compile_args: true)]
threads = dependency('threads')
compiler.has_header('CLI/CLI.hpp', required: true)

root = include_directories('.')
version_flag = '-DWEFT_VERSION="@0@"'.format(meson.project_version())

# Each folder lists its files in unity units, and gives each unit to one of these. docs/building.md says how to choose.
portable_units = {}
verbs_units = {}
hot_units = {}
cold_units = {}
foreach folder : ['base', 'net', 'os', 'packet', 'transport', 'qos', 'vtep', 'verbs', 'pipeline', 'config', 'control',
                  'dataplane', 'mgmt', 'switch', 'lab', 'cli']
  subdir(folder)
endforeach

unit_template = files('tools/unit.cpp.in')
sources = {}
foreach library, units : {'portable': portable_units, 'verbs': verbs_units, 'hot': hot_units, 'cold': cold_units}
  listed = []
  foreach name, members : units
    listed += not get_option('unity_units') ? members : configure_file(input: unit_template, output: name + '.unit.cpp',
      configuration: {'members': '"\n#include "'.join(members)})
  endforeach
  sources += {library: listed}
endforeach

# It goes into the verbs library too, so it has no DPDK. Hidden symbols keep it as fast as code that is not shared.
portable_needs = [boost, isal, mnl]
portable_dep = declare_dependency(include_directories: root, dependencies: portable_needs,
  link_with: static_library('portable', sources['portable'], dependencies: portable_needs,
    cpp_args: version_flag, pic: true, gnu_symbol_visibility: 'hidden'))

# A program may bring a C++ runtime of its own, so the library keeps a private one. The sanitisers need the shared one.
verbs_link = ['-Wl,--version-script=' + meson.project_source_root() / 'verbs/exports.map', '-Wl,-z,nodelete']
if get_option('b_sanitize') == 'none'
  verbs_link += ['-static-libstdc++']
endif
verbs_loader = static_library('verbs-loader', verbs_loader_files, pic: true, override_options: ['optimization=2'],
  cpp_args: ['-fno-sanitize=all', '-fno-builtin'])
verbs_library = shared_module('weft-verbs', sources['verbs'], dependencies: [portable_dep, rdma_headers, threads],
  cpp_args: version_flag, link_whole: verbs_loader, link_args: verbs_link, link_depends: 'verbs/exports.map',
  install: true, install_dir: get_option('libdir') / 'weft')

# Cold code runs too seldom to be worth the time that the same optimisation takes to compile.
cold_level = {'3': '1', '2': '1', '1': 'g'}.get(get_option('optimization'), get_option('optimization'))
# Every unit has its own copy of the templates that it uses, and the linker keeps the first. So the fastest come first.
weft_needs = [portable_dep, dpdk, fmt, spdlog, yaml, json, pcap, threads]
weft_dep = declare_dependency(dependencies: [weft_needs, boost_url, icu, systemd], link_with: [
  static_library('hot', sources['hot'], dependencies: weft_needs, cpp_pch: 'pipeline/precompiled.hpp'),
  static_library('cold', sources['cold'], page_assets, dependencies: weft_needs, cpp_pch: 'lab/precompiled.hpp',
    cpp_args: version_flag, override_options: ['optimization=' + cold_level]),
  # Apart, so that another prefix compiles only this again.
  static_library('installation', 'cli/installation.cpp',
    cpp_args: ['-DWEFT_PROGRAM_DIR="@0@"'.format(get_option('prefix') / get_option('bindir')),
               '-DWEFT_LIBRARY_DIR="@0@"'.format(get_option('prefix') / get_option('libdir') / 'weft'),
               '-DWEFT_DATA_DIR="@0@"'.format(get_option('prefix') / get_option('datadir') / 'weft')]),
])

weft = executable('weft', 'cli/main.cpp', dependencies: weft_dep, install: true, link_depends: verbs_library,
  link_args: get_option('b_pie') ? [] : '-no-pie')  # Debian's compilers make a position-independent program unasked
# Where weft example finds them before they are installed.
run_command('ln', '-sfnr', meson.project_source_root() / 'examples', meson.project_build_root() / 'examples', check: true)
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
