#include "lab/live/enter_host.hpp"

#include <fcntl.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "net/descriptor.hpp"

namespace weft::lab {
namespace {

/// They hold only for the lab's namespaces. Programs such as ip and tcpdump need them there.
void keep_capabilities_through_exec() {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  checked(syscall(SYS_capget, &header, sets.data()), "read capabilities");
  for (__user_cap_data_struct& set : sets) set.inheritable = set.permitted;
  checked(syscall(SYS_capset, &header, sets.data()), "keep capabilities");
  for (int capability = 0; capability <= CAP_LAST_CAP; ++capability)
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0);
}

/// The file is made in a tmpfs that only its bind mount keeps, so nothing is left of it.
void cover_name_files(const std::string& addresses) {
  std::ostringstream machines;
  machines << std::ifstream{"/etc/hosts"}.rdbuf();
  checked(mount("weft", "/sys", "tmpfs", 0, nullptr), "make a hosts file");
  std::ofstream{"/sys/hosts"} << addresses << machines.str();
  std::filesystem::permissions("/sys/hosts", static_cast<std::filesystem::perms>(0644));
  if (mount("/sys/hosts", "/etc/hosts", nullptr, MS_BIND, nullptr) != 0) {
    std::cerr << "weft: warning: /etc/hosts cannot be covered, so use addresses from weft show hosts\n";
  }
  // No name server can be reached, and in a tenant finding that out takes seconds.
  mount("/dev/null", "/etc/resolv.conf", nullptr, MS_BIND, nullptr);
  checked(umount2("/sys", MNT_DETACH), "make a hosts file");
}

}  // namespace

void enter_host(const HostEntrance& entrance, const std::string& addresses) {
  const std::string action = "enter " + entrance.name;
  const auto open_namespace = [&](const std::string& path) {
    return FileDescriptor{checked(open(path.c_str(), O_RDONLY | O_CLOEXEC), action)};
  };
  const FileDescriptor users = open_namespace(entrance.user_namespace);
  const FileDescriptor network = open_namespace(entrance.network_namespace);
  if (!std::filesystem::equivalent(entrance.user_namespace, "/proc/self/ns/user")) {
    checked(setns(users.get(), CLONE_NEWUSER), action);
    keep_capabilities_through_exec();
  }
  checked(setns(network.get(), CLONE_NEWNET), action);
  checked(unshare(CLONE_NEWNS | CLONE_NEWUTS), action);
  checked(sethostname(entrance.name.data(), entrance.name.size()), action);
  checked(mount(nullptr, "/", nullptr, MS_SLAVE | MS_REC, nullptr), action);
  cover_name_files(addresses);
  // A container may forbid it, and then /sys/class/net shows the machine's interfaces.
  if (mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr) != 0) {
    mount("sysfs", "/sys", "sysfs", MS_NOSUID | MS_NODEV | MS_NOEXEC | MS_RDONLY, nullptr);
  }
}

}  // namespace weft::lab
