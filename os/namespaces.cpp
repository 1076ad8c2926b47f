#include "os/namespaces.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <filesystem>
#include <fstream>
#include <future>
#include "os/files.hpp"

namespace weft {

NetworkNamespace NetworkNamespace::make() {
  const auto unshare_and_open = [] {
    checked(unshare(CLONE_NEWNET), "make a network namespace");
    return open_file("/proc/thread-self/ns/net", O_RDONLY);
  };
  return NetworkNamespace{std::async(std::launch::async, unshare_and_open).get()};
}

void NetworkNamespace::run(const std::function<void()>& work) const {
  const auto enter_and_work = [&] {
    checked(setns(handle_.get(), CLONE_NEWNET), "enter a network namespace");
    work();
  };
  std::async(std::launch::async, enter_and_work).get();
}

/// The machine's own user namespace has a number that Linux fixes.
bool is_in_user_namespace() {
  std::error_code ignored;
  const std::filesystem::path name = std::filesystem::read_symlink("/proc/self/ns/user", ignored);
  return !name.empty() && name != "user:[4026531837]";
}

std::uint64_t outer_uid() {
  const std::uint64_t uid = geteuid();
  std::ifstream map{"/proc/self/uid_map"};
  for (std::uint64_t inside = 0, outside = 0, count = 0; map >> inside >> outside >> count;) {
    if (uid >= inside && uid - inside < count) return outside + (uid - inside);
  }
  return uid;
}

/// The kernel names a namespace's owner only to those whose capabilities count in it.
bool network_is_foreign() {
  const FileDescriptor network{open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC)};
  const FileDescriptor owner{ioctl(network.get(), NS_GET_USERNS)};
  return !owner.is_open() && errno == EPERM;
}

}  // namespace weft
