#include "lab/live/rdma_mounts.hpp"

#include "base/text.hpp"
#include "os/files.hpp"
#include "os/mounts.hpp"
#include "verbs/hub/identity.hpp"

namespace weft {

namespace fs = std::filesystem;

namespace {

/// The kernel looks for pts beside the ptmx that is opened, so /dev/ptmx cannot be bound alone.
void make_room_in_dev() {
  const FileDescriptor machines = copy_mount("/dev");
  cover_with_copy("/dev", {"ptmx"});
  attach_mount(machines, "/dev/.machine");
  fs::create_symlink(".machine/ptmx", "/dev/ptmx");
}

/// The machine's own list of preloaded libraries, without those that an outer weft has added.
std::string machines_preloads() {
  std::string kept;
  const std::string text = read_small_file("/etc/ld.so.preload");
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty() && !line.starts_with(host_files_folder.native())) kept.append(line).append("\n");
  }
  return kept;
}

}  // namespace

void RdmaMounts::show_files() const {
  // The libraries are bound too, since another user may not be able to reach their paths, which may also hold spaces.
  std::map<std::string, FileDescriptor> mounts;
  std::map<std::string, std::string> texts = etc_files;
  std::string& preload_list = texts["ld.so.preload"];
  for (const auto& [name, source] : bound_files) mounts[name] = copy_mount(source);
  for (const fs::path& library : preloads) {
    mounts[library.filename()] = copy_mount(library);
    preload_list += (host_files_folder / library.filename()).string() + '\n';
  }
  preload_list += machines_preloads();

  std::set<std::string> replaced{host_files_folder.filename()};
  for (const auto& [name, text] : texts) replaced.insert(name);
  cover_with_copy("/etc", replaced);
  make_public_folder(host_files_folder);
  for (const auto& [name, text] : texts) write_public_file("/etc/" + name, text);
  for (const auto& [name, text] : scripts) write_public_file(host_files_folder / name, text, true);
  for (const auto& [name, mount] : mounts) attach_mount(mount, host_files_folder / name);
  make_read_only("/etc");
}

void RdmaMounts::show_device() {
  const fs::path nodes = "/dev/infiniband";
  const fs::path classes = fs::path{verbs::device_folder}.parent_path();
  if (!fs::is_directory(nodes)) make_room_in_dev();
  if (!fs::is_directory(classes)) cover_with_copy(classes.parent_path(), {});
  for (const fs::path& folder : {nodes, classes}) {
    fs::create_directory(folder);
    mount_tmpfs(folder);
  }
  // UCX checks that the first name is a character device which it could open, and scripts look for the other two.
  for (const char* name : {verbs::device_name, "uverbs0", "rdma_cm"})
    attach_mount(copy_mount("/dev/null"), nodes / name);
  make_public_folder(verbs::device_folder);
}

}  // namespace weft
