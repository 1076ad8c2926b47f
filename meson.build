project('weft', 'cpp',
  version: '0.1.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: ['cpp_std=gnu++20', 'buildtype=release', 'warning_level=2', 'b_ndebug=if-release',
                    'default_library=static', 'b_staticpic=false', 'b_pie=true'])

compiler = meson.get_compiler('cpp')
# Without fused multiply-add, Arm's results equal x86's.
add_project_arguments('-ffp-contract=off', '-Wshadow', '-Wnon-virtual-dtor', language: 'cpp')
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
# Only the headers: the verbs library stands in for both.
rdma_headers = [dependency('libibverbs').partial_dependency(includes: true, compile_args: true),
                dependency('librdmacm').partial_dependency(includes: true, compile_args: true)]
threads = dependency('threads')
compiler.has_header('CLI/CLI.hpp', required: true)

root = include_directories('.')
version_flag = '-DWEFT_VERSION="@0@"'.format(meson.project_version())
# For what goes into the verbs library too. Hidden symbols keep it as fast as code that is not shared.
for_verbs = {'pic': true, 'gnu_symbol_visibility': 'hidden'}

# From the lowest floor up. Each folder is a library, and defines FOLDER_dep for those above it.
subdir('net')
subdir('packet')
subdir('transport')
subdir('qos')
subdir('vtep')
subdir('verbs')
subdir('pipeline')
subdir('control')
subdir('dataplane')
subdir('node')
subdir('lab')
subdir('cli')

weft = executable('weft', 'cli/main.cpp', dependencies: cli_dep, install: true, link_depends: verbs_library)
# Where weft example finds them before they are installed.
run_command('ln', '-sfnr', meson.project_source_root() / 'examples', meson.project_build_root() / 'examples', check: true)
subdir('packaging')

if get_option('tests')
  subdir('tests')
endif
