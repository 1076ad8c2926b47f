#include "lab/live/keeper.hpp"

#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "lab/live/privilege.hpp"
#include "os/files.hpp"
#include "os/interfaces.hpp"
#include "os/mounts.hpp"
#include "os/netlink.hpp"
#include "os/process.hpp"
#include "os/signals.hpp"
#include "os/tun.hpp"
#include "os/unix_socket.hpp"

namespace weft::lab {
namespace {

namespace fs = std::filesystem;

constexpr std::uint32_t tap_queue_length = 4096;

/// What the keeper sends the lab along with a host's descriptors.
struct HostInfo {
  unsigned interface;
  int network_namespace;  // this and `ipc_namespace` are descriptors in the keeper's process
  int ipc_namespace;
  NamespaceId identity;
};

FileDescriptor open_tap() {
  FileDescriptor tap = open_tun(host_interface, TunKind::tap);
  // A persistent tap is removed with its namespace, along with many others. Closing each tap in turn would take 20 ms.
  make_persistent(tap);
  return tap;
}

/// Returns the id of the new network namespace, whose descriptor stays open for as long as the keeper lives.
NamespaceId make_host(const HostSetup& setup, const FileDescriptor& lab) {
  enter_new_network();
  FileDescriptor network = open_file("/proc/self/ns/net", O_RDONLY);
  checked(unshare(CLONE_NEWIPC), "make a host's IPC namespace");
  FileDescriptor ipc = open_file("/proc/self/ns/ipc", O_RDONLY);
  const NamespaceId identity = namespace_id_of(network);

  const FileDescriptor tap = open_tap();
  const unsigned interface = if_nametoindex(host_interface);
  Netlink kernel;
  kernel.set_up(if_nametoindex("lo"));
  kernel.set_mac(interface, setup.port.mac);
  kernel.set_mtu(interface, setup.mtu);
  kernel.set_queue_length(interface, tap_queue_length);
  kernel.disable_link_local_address(interface);
  kernel.set_up(interface);
  kernel.add_address(interface, setup.address);
  // Neighbour discovery needs a link-local address.
  if (!setup.address.address.is_ipv4()) kernel.add_address(interface, {IpAddress::link_local_for(setup.port.mac), 64});
  if (setup.gateway) kernel.set_default_route(setup.gateway->family(), interface, setup.gateway);

  const FileDescriptor netlink = Netlink::open_socket();
  // A tap says 10G unless it is told otherwise, and UCX chooses between TCP and RDMA by that.
  set_interface_speed(netlink, host_interface, setup.port.speed);
  const verbs::Hub::Sockets hub = verbs::Hub::Sockets::open(hub_name);
  send_message(lab, bytes_of(HostInfo{interface, network.release(), ipc.release(), identity}),
               std::array{tap.get(), netlink.get(), hub.listener.get(), hub.probe.get()});
  return identity;
}

[[noreturn]] void keep(const LivePlan& plan, const std::vector<fs::path>& files_to_remove, const FileDescriptor& lab) {
  std::set<NamespaceId> namespaces;
  try {
    prctl(PR_SET_NAME, "lab-keeper");  // so that killing weft by name leaves the keeper to clean up
    handle_signals({SIGINT, SIGTERM, SIGHUP}, SIG_IGN);
    detach_from_terminal();
    close_descriptors_except({lab.get()});
    gain_privilege();
    require_tun_driver();
    checked(unshare_mounts() ? 0 : -1, "make the hosts' files");
    mount_tmpfs(keeper_store);
    for (const HostSetup& setup : plan.hosts) namespaces.insert(make_host(setup, lab));
  } catch (const std::exception& error) {
    send_text(lab, error.what());
  }
  receive_message(lab);
  kill_processes_in(namespaces);
  std::error_code ignored;
  for (const fs::path& file : files_to_remove) {
    if (!fs::is_socket(file, ignored) || is_stale_socket(file)) fs::remove(file, ignored);
  }
  _exit(0);
}

}  // namespace

Keeper::Keeper(const LivePlan& plan, const std::vector<fs::path>& files_to_remove) {
  auto [ours, keepers] = socket_pair();
  process_ = checked(fork(), "start the lab's keeper");
  if (process_ == 0) keep(plan, files_to_remove, keepers);
  socket_ = std::move(ours);
}

Keeper::~Keeper() {
  socket_ = FileDescriptor{};
  TEMP_FAILURE_RETRY(waitpid(process_, nullptr, 0));
}

bool Keeper::stand_in_if_killed() const {
  pollfd ended{fd(), POLLIN, 0};
  if (poll(&ended, 1, 0) == 0) return true;
  kill_processes_in(namespaces_);
  return false;
}

HostHandles Keeper::take_host(const std::string& name) {
  UnixMessage message = receive_message(socket_);
  std::vector<FileDescriptor>& given = message.descriptors;
  if (given.size() != 4) {
    throw std::runtime_error{
        text_in(message).value_or("cannot make " + name + ": each host needs 4 descriptors; raise ulimit -n")};
  }
  const auto made = load<HostInfo>(message.bytes.data());
  namespaces_.insert(made.identity);
  const std::string folder = "/proc/" + std::to_string(process_);
  const auto path_of = [&](int descriptor) { return folder + "/fd/" + std::to_string(descriptor); };
  return {{name, folder + "/ns/user", path_of(made.network_namespace), path_of(made.ipc_namespace)},
          made.interface,
          std::move(given[0]),
          std::move(given[1]),
          {hub_name, std::move(given[2]), std::move(given[3])}};
}

}  // namespace weft::lab
