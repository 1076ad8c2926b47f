#include "os/namespaces.hpp"

#include <fcntl.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>
#include "base/text.hpp"
#include "os/files.hpp"

namespace weft {
namespace {

/// Asks the process's threads in turn, since its first thread may have ended.
bool runs_in(const std::filesystem::path& process, const std::set<NamespaceId>& network_namespaces) {
  std::error_code gone;
  for (std::filesystem::directory_iterator thread{process / "task", gone};
       !gone && thread != std::filesystem::directory_iterator{}; thread.increment(gone)) {
    struct stat status{};
    if (stat((thread->path() / "ns/net").c_str(), &status) == 0) return network_namespaces.contains(status.st_ino);
  }
  return false;
}

void write_setting(const std::string& path, const std::string& text) {
  checked(write_all(open_file(path, O_WRONLY).get(), text) ? 0 : -1, "write " + path);
}

}  // namespace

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

NamespaceId namespace_id_of(const FileDescriptor& handle) {
  struct stat status{};
  checked(fstat(handle.get(), &status), "identify a namespace");
  return status.st_ino;
}

void kill_processes_in(const std::set<NamespaceId>& network_namespaces) {
  // A process that is being killed may just have started another.
  for (int round = 0; round < 500; ++round) {
    bool found = false;
    std::error_code ignored;
    for (const auto& entry : std::filesystem::directory_iterator{"/proc", ignored}) {
      const auto id = static_cast<pid_t>(parse_unsigned(entry.path().filename().native()).value_or(0));
      if (id != 0 && id != getpid() && runs_in(entry.path(), network_namespaces)) found |= kill(id, SIGKILL) == 0;
    }
    if (!found) return;
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

void enter_new_user_namespace() {
  const std::string user = std::to_string(geteuid());
  const std::string group = std::to_string(getegid());
  checked(unshare(CLONE_NEWUSER), "make a user namespace");
  write_setting("/proc/self/setgroups", "deny");
  write_setting("/proc/self/uid_map", user + " " + user + " 1");
  write_setting("/proc/self/gid_map", group + " " + group + " 1");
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
