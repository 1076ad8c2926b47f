#include <dlfcn.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/commands.hpp"
#include "cli/installation.hpp"
#include "cli/render/render.hpp"
#include "config/json.hpp"
#include "lab/live/privilege.hpp"
#include "os/capabilities.hpp"
#include "os/files.hpp"
#include "os/namespaces.hpp"
#include "os/process.hpp"
#include "os/unix_socket.hpp"

namespace weft {
namespace {

namespace fs = std::filesystem;

struct Result {
  bool ok;
  std::string found;
  std::string fix;  // shown only if the check has failed
};

struct Check {
  const char* name;
  const char* needed_for;
  Result result;
};

/// A complaint's first line is its cause, and the rest is the fix.
Result lack_in(const std::string& complaint) {
  const std::size_t end = complaint.find(".\n");
  return {false, complaint.substr(0, end), end != std::string::npos ? complaint.substr(end + 2) : ""};
}

/// A size such as "2 MiB", since the kernel's limits are in powers of two.
std::string in_binary_units(Bytes size) {
  for (const auto& [shift, unit] : {std::pair{30, " GiB"}, {20, " MiB"}}) {
    if (size.count > 0 && size.count % (1 << shift) == 0) return with_separators(size.count >> shift) + unit;
  }
  return with_separators(size.count >> 10) + " KiB";
}

/// Only an attempt shows all that can deny namespaces: a setting, AppArmor, a container's filter, or a chroot.
Result try_namespaces() {
  const auto [ours, childs] = socket_pair();
  const pid_t child = checked(fork(), "try namespaces");
  if (child == 0) {
    try {
      lab::gain_privilege();
      lab::enter_new_network();
    } catch (const lab::PrivilegeError& denial) {
      send_text(childs, denial.what());
      _exit(exit_failed);
    }
    _exit(exit_done);
  }
  const int status = wait_for_child(child);
  if (status == 0) return {true, "you can make a lab's hosts", ""};
  if (WIFSIGNALED(status)) return {false, "a filter of system calls forbids them", "Run weft outside that sandbox."};
  return lack_in(text_in(receive_message(ours)).value_or(""));
}

Result try_tun_device() {
  try {
    lab::require_tun_driver();
    return {true, "/dev/net/tun opens", ""};
  } catch (const lab::PrivilegeError& denial) {
    return lack_in(denial.what());
  }
}

Result try_verbs_library() {
  const std::string fix = "Install weft's package again, or in a checkout run ./dev build";
  try {
    const fs::path library = find_verbs_library();
    if (dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL) == nullptr) return {false, dlerror(), fix};
    return {true, library.string(), ""};
  } catch (const std::runtime_error& missing) {
    return {false, missing.what(), fix};
  }
}

Result look_at_capability(unsigned capability, bool acts_on_this_network = true) {
  const std::string fix = "Use sudo or weft.service; or, in a network of your own, unshare -rn";
  if (!has_capability(capability)) return {false, "you do not have it", fix};
  if (acts_on_this_network && network_is_foreign()) return {false, "you have it, but not over this network", fix};
  return {true, "you have it", ""};
}

/// Asks for a socket buffer as an af_packet port does.
Result try_socket_buffers() {
  constexpr int wanted = 4 << 20;
  const FileDescriptor trial = open_datagram_socket();
  if (setsockopt(trial.get(), SOL_SOCKET, SO_RCVBUFFORCE, &wanted, sizeof wanted) == 0)
    return {true, "CAP_NET_ADMIN lifts the limit", ""};
  int doubled = 0;
  socklen_t size = sizeof doubled;
  setsockopt(trial.get(), SOL_SOCKET, SO_RCVBUF, &wanted, sizeof wanted);
  getsockopt(trial.get(), SOL_SOCKET, SO_RCVBUF, &doubled, &size);
  return {doubled / 2 >= wanted, "you get " + in_binary_units(Bytes{doubled / 2}),
          "sudo sysctl net.core.rmem_max=" + std::to_string(wanted)};
}

/// Looks at hugepages of the default size, which are what a switch asks for.
Result look_at_hugepages() {
  const auto meminfo = [](std::string_view key) { return read_field("/proc/meminfo", key).value_or(0); };
  const Bytes page{meminfo("Hugepagesize") * 1024};
  if (page == Bytes{}) return {false, "this kernel has none", "Use a kernel with CONFIG_HUGETLBFS"};
  const std::int64_t free = meminfo("HugePages_Free") - meminfo("HugePages_Rsvd");
  constexpr Bytes ample{1 << 30};
  const std::int64_t more = (ample.count + page.count - 1) / page.count;
  return {free > 0, with_separators(free) + " of " + in_binary_units(page) + " are free",
          "sudo sysctl vm.nr_hugepages=" + std::to_string(meminfo("HugePages_Total") + more)};
}

Result look_at_iommu() {
  std::error_code ignored;
  const fs::directory_iterator groups{"/sys/kernel/iommu_groups", ignored};
  // vfio makes up a group for each device in its no-IOMMU mode.
  const auto count = std::count_if(begin(groups), end(groups), [](const fs::directory_entry& group) {
    return read_word(group.path() / "name") != "vfio-noiommu";
  });
  return {count > 0, count > 0 ? with_separators(count) + (count == 1 ? " group" : " groups") : "none is on",
          "Turn on VT-d, AMD-Vi or the SMMU in the firmware, and on Intel boot with intel_iommu=on iommu=pt\n"
          "In a virtual machine that has none: use root, hugepages and uio_pci_generic"};
}

Result look_at_locked_memory() {
  constexpr Bytes ample{1 << 30};
  if (has_capability(CAP_IPC_LOCK) && !is_in_user_namespace()) return {true, "CAP_IPC_LOCK lifts the limit", ""};
  rlimit limit{};
  checked(getrlimit(RLIMIT_MEMLOCK, &limit), "read the limit of locked memory");
  if (limit.rlim_cur == RLIM_INFINITY) return {true, "no limit", ""};
  const Bytes max_locked{static_cast<std::int64_t>(limit.rlim_cur)};
  return {max_locked >= ample, "up to " + in_binary_units(max_locked),
          "Use sudo; or put 'USER - memlock unlimited' in /etc/security/limits.conf, and log in again\n"
          "In a container: start it with --ulimit memlock=-1"};
}

std::vector<Check> examine() {
  return {
      {"user_namespaces", "weft up", try_namespaces()},
      {"tun", "weft up, tap ports, and BGP on a switch's own addresses", try_tun_device()},
      {"verbs_library", "weft exec and weft rdma", try_verbs_library()},
      {"cap_net_raw", "af_packet ports and weft rdma", look_at_capability(CAP_NET_RAW)},
      {"cap_net_admin", "tap ports, and keeping the kernel off af_packet ports", look_at_capability(CAP_NET_ADMIN)},
      {"cap_sys_admin", "BGP on the own addresses of weft run", look_at_capability(CAP_SYS_ADMIN, false)},
      {"socket_buffers", "bursts of jumbo and offloaded frames on af_packet ports", try_socket_buffers()},
      {"hugepages", "pci ports with no IOMMU; other ports are only faster with them", look_at_hugepages()},
      {"iommu", "pci ports under vfio-pci", look_at_iommu()},
      {"locked_memory", "pci ports, whose packets are pinned", look_at_locked_memory()},
  };
}

Json describe(const std::vector<Check>& checks) {
  auto list = Json::array();
  for (const auto& [name, needed_for, result] : checks) {
    list.push_back(
        {{"name", name}, {"ok", result.ok}, {"found", result.found}, {"needed_for", needed_for}, {"fix", nullptr}});
    if (!result.ok) list.back()["fix"] = result.fix;
  }
  return list;
}

void print(const std::vector<Check>& checks) {
  for (const auto& [name, needed_for, result] : checks) {
    std::cout << (result.ok ? "ok     " : "lacks  ") << name << ": " << result.found << '\n';
    if (result.ok) continue;
    std::cout << "         Needed for " << needed_for << ".\n";
    for (const std::string_view line : split(result.fix, '\n')) std::cout << "         " << line << '\n';
  }
  std::cout << "\nweft sim, replay, check and decode need none of these.\n";
}

}  // namespace

int doctor_command(const DoctorOptions& options) {
  const std::vector<Check> checks = examine();
  if (options.json) {
    std::cout << render_json(describe(checks));
  } else {
    print(checks);
  }
  return exit_done;
}

}  // namespace weft
