#include "os/mounts.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

namespace weft {

namespace fs = std::filesystem;

namespace {

void make_mount_point(const fs::path& target, bool is_folder) {
  const int made = is_folder ? mkdir(target.c_str(), 0755) : mknod(target.c_str(), S_IFREG | 0644, 0);
  if (made != 0 && !fs::exists(target)) checked(made, "make " + target.string());
}

}  // namespace

bool unshare_mounts() {
  return unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_SLAVE | MS_REC, nullptr) == 0;
}

/// In a sticky folder, which is a tmpfs's default, a shell could not open /dev/null for writing.
void mount_tmpfs(const fs::path& folder) {
  checked(mount("weft", folder.c_str(), "tmpfs", MS_NOSUID, "mode=755"), "cover " + folder.string());
}

bool mount_sysfs(const fs::path& folder) {
  constexpr unsigned long flags = MS_NOSUID | MS_NODEV | MS_NOEXEC;
  return mount("sysfs", folder.c_str(), "sysfs", flags, nullptr) == 0 ||
         mount("sysfs", folder.c_str(), "sysfs", flags | MS_RDONLY, nullptr) == 0;
}

FileDescriptor copy_mount(const fs::path& source) {
  return FileDescriptor{checked(open_tree(AT_FDCWD, source.c_str(), OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE),
                                "bind " + source.string())};
}

void attach_mount(const FileDescriptor& mount, const fs::path& target) {
  struct stat source{};
  checked(fstat(mount.get(), &source), "bind " + target.string());
  make_mount_point(target, S_ISDIR(source.st_mode));
  checked(move_mount(mount.get(), "", AT_FDCWD, target.c_str(), MOVE_MOUNT_F_EMPTY_PATH), "bind " + target.string());
}

void cover_with_copy(const fs::path& folder, const std::set<std::string>& left_out) {
  const FileDescriptor covered{checked(open(folder.c_str(), O_PATH | O_CLOEXEC), "cover " + folder.string())};
  mount_tmpfs(folder);
  for (const fs::directory_entry& entry : fs::directory_iterator{"/proc/self/fd/" + std::to_string(covered.get())}) {
    const fs::path target = folder / entry.path().filename();
    if (left_out.contains(target.filename())) continue;
    std::error_code gone;  // since it was listed
    if (entry.is_symlink(gone)) {
      fs::copy_symlink(entry, target, gone);
      continue;
    }
    make_mount_point(target, entry.is_directory(gone));
    if (mount(entry.path().c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0) continue;
    if (errno != ENOENT) checked(-1, "bind " + target.string());
    fs::remove(target);
  }
}

void make_read_only(const fs::path& folder) {
  checked(mount(nullptr, folder.c_str(), nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY | MS_NOSUID, nullptr),
          "protect " + folder.string());
}

}  // namespace weft
