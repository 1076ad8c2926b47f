# The Debian packages that each ./dev command needs. libdpdk-dev brings DPDK's drivers with it.

# Debian 12's default Boost is too old. Ubuntu 24.04's is not.
boost_version=
if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then boost_version=1.81; fi
library_packages=(libdpdk-dev "libboost$boost_version-dev" "libboost-url$boost_version-dev" libspdlog-dev libfmt-dev
  libyaml-cpp-dev nlohmann-json3-dev libcli11-dev libpcap-dev libisal-dev libmnl-dev libsystemd-dev
  libicu-dev libibverbs-dev librdmacm-dev)
build_packages=(g++ meson ninja-build pkg-config ccache mold libjs-chart.js "${library_packages[@]}")
host_packages=(python3 iproute2 iputils-ping iperf3 perftest)
unit_test_packages=(libgtest-dev libgmock-dev)
pytest_packages=(python3-pytest python3-pytest-xdist python3-scapy tshark tcpdump ethtool dpdk-dev frr gobgpd
  ibverbs-utils rdmacm-utils python3-pyverbs libfabric-bin valgrind chromium chromium-driver python3-selenium
  prometheus python3-jsonschema python3-yaml python3-markdown-it curl lldpd groff-base zsh fish
  openmpi-bin libopenmpi-dev ucx-utils infiniband-diags bubblewrap)
interop_packages=(qemu-system-x86 busybox-static cpio ibverbs-providers debootstrap e2fsprogs)
arm_packages=(g++-aarch64-linux-gnu qemu-user)
packaging_packages=(build-essential debhelper lintian)
lint_packages=(clang-tidy-22 clang-format-19 shellcheck flake8 mypy python3-pytest)
fuzz_packages=(clang-22 libclang-rt-22-dev llvm-22)
bench_packages=(dpdk-dev openvswitch-switch-dpdk procps ethtool frr sockperf openmpi-bin libopenmpi-dev git)

# conda-forge's newest builds of the AI stack, for ./dev test --full. Open MPI and MPICH cannot share a folder.
install_conda_programs() {
  local folder=${XDG_CACHE_HOME:-$HOME/.cache}/weft/conda
  if ! command -v micromamba >/dev/null; then
    echo "./dev: micromamba is missing, so the tests of conda-forge's programs will be skipped" >&2
    return
  fi
  install_conda "$folder/stack" rdma-core ucx mpich nccl pytorch-cpu
  install_conda "$folder/openmpi" openmpi
}

# install_conda FOLDER PACKAGE...: a folder that is left half made would pass for a whole one.
install_conda() {
  [[ -d $1 ]] || micromamba create -q -y -p "$1" --override-channels -c conda-forge "${@:2}" >&2 || rm -rf "$1"
}

install_missing() {
  local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
  if ! command -v dpkg-query >/dev/null; then
    echo "./dev: this is not Debian, so install the equivalents of these yourself: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  echo "./dev: installing ${missing[*]}" >&2
  ((EUID == 0)) || apt=(sudo "${apt[@]}")
  # One broken source fails the update, yet the others may hold all that is needed.
  "${apt[@]}" update >&2 || true
  # rdma-core's test suite is among its documents, which slim images leave out.
  "${apt[@]}" install -y --no-install-recommends -o 'DPkg::Options::=--path-include=/usr/share/doc/rdma-core/*' \
    "${missing[@]}" >&2
}
