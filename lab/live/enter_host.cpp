#include "lab/live/enter_host.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/mount.h>

#include <filesystem>
#include <future>

#include "os/capabilities.hpp"
#include "os/files.hpp"
#include "os/mounts.hpp"
#include "verbs/hub/identity.hpp"
#include "verbs/hub/sysfs.hpp"

namespace weft::lab {
namespace {

namespace fs = std::filesystem;

void join_namespaces(const HostNamespaces& namespaces) {
  const std::string action = "enter " + namespaces.name;
  const FileDescriptor users = open_file(namespaces.user_namespace, O_RDONLY);
  const FileDescriptor network = open_file(namespaces.network_namespace, O_RDONLY);
  const FileDescriptor ipc = open_file(namespaces.ipc_namespace, O_RDONLY);
  if (!fs::equivalent(namespaces.user_namespace, "/proc/self/ns/user")) {
    checked(setns(users.get(), CLONE_NEWUSER), action);
    // The capabilities hold only for the lab's namespaces, where programs such as ip and tcpdump need them.
    keep_capabilities_through_exec();
  }
  checked(setns(network.get(), CLONE_NEWNET), action);
  checked(setns(ipc.get(), CLONE_NEWIPC), action);
  checked(unshare(CLONE_NEWUTS), action);
  checked(sethostname(namespaces.name.data(), namespaces.name.size()), action);
  checked(unshare_mounts() ? 0 : -1, action);
}

/// What the commands on one host share, as mounts that are in no namespace yet.
struct SharedFiles {
  FileDescriptor boot_id;
  FileDescriptor shared_memory;
  FileDescriptor device;
  FileDescriptor device_folder;  // the folder in which the hub writes the device's files
};

/// The first command on a host makes the shared files. Joining the keeper's namespace moves the caller's root and
/// directory, so run this function on a thread of its own.
SharedFiles fetch_shared_files(const HostNamespaces& namespaces) {
  const std::string fresh_id = read_small_file("/proc/sys/kernel/random/uuid");
  const FileDescriptor store = open_file(namespaces.store_namespace(), O_RDONLY);
  checked(unshare(CLONE_FS), "enter " + namespaces.name);
  checked(setns(store.get(), CLONE_NEWNS), "enter " + namespaces.name);

  const fs::path host = fs::path{keeper_store} / namespaces.name;
  make_public_folder(host);
  const FileDescriptor lock = open_file(host, O_RDONLY);
  checked(flock(lock.get(), LOCK_EX), "enter " + namespaces.name);
  if (read_small_file(host / "boot_id").empty()) {
    make_public_folder(host / "device");
    make_public_folder(host / "shm");
    fs::permissions(host / "shm", fs::perms::all | fs::perms::sticky_bit);
    write_public_file(host / "boot_id", fresh_id);
  }
  return {copy_mount(host / "boot_id"), copy_mount(host / "shm"), copy_mount(host / "device"),
          open_file(host / "device", O_PATH)};
}

/// The kernel lets a user namespace mount /proc or /sys only while a whole one is mounted. So that a container can
/// still start on the host, one of each stays under the new /sys.
void mount_own_sysfs() {
  const FileDescriptor machines = copy_mount("/sys");
  // Runtimes learn from the cgroups how many cores and how much memory they may use.
  const fs::path cgroups = "/sys/fs/cgroup";
  const FileDescriptor limits = fs::is_directory(cgroups) ? copy_mount(cgroups) : FileDescriptor{};
  mount_tmpfs("/sys");
  attach_mount(copy_mount("/proc"), "/sys/proc");
  fs::create_directory("/sys/sys");
  // A container may forbid mounting sysfs, and then /sys/class/net shows the machine's interfaces.
  if (!mount_sysfs("/sys/sys") || !mount_sysfs("/sys")) return attach_mount(machines, "/sys");
  if (limits.is_open()) attach_mount(limits, cgroups);
}

}  // namespace

void enter_host(const HostNamespaces& namespaces, const std::string& addresses, RdmaMounts view) {
  join_namespaces(namespaces);
  const SharedFiles shared = std::async(std::launch::async, fetch_shared_files, namespaces).get();
  view.etc_files["hostname"] = namespaces.name + '\n';
  view.etc_files["hosts"] = addresses + read_small_file("/etc/hosts");
  view.etc_files["resolv.conf"] = "";  // no name server can be reached, and in a tenant finding that out takes seconds
  view.show_files();
  mount_own_sysfs();
  RdmaMounts::show_device();
  attach_mount(shared.device, verbs::device_folder);
  make_read_only(verbs::device_folder);
  // UCX and NCCL take two hosts with one boot id for one machine, and would use its memory and not the fabric.
  attach_mount(shared.boot_id, "/proc/sys/kernel/random/boot_id");
  attach_mount(shared.shared_memory, "/dev/shm");
  if (fs::is_directory("/dev/mqueue")) mount("mqueue", "/dev/mqueue", "mqueue", MS_NOSUID | MS_NODEV, nullptr);
  verbs::request_sysfs(hub_name, shared.device_folder, host_interface);
}

}  // namespace weft::lab
