#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "os/descriptor.hpp"

// Changes to a private mount namespace. All throw std::system_error.
namespace weft {

/// Gives this process a mount namespace of its own, which still follows the machine's mounts. Returns false, with errno
/// set, if it may not have one.
bool unshare_mounts();

void mount_tmpfs(const std::filesystem::path& folder);
/// Mounts the sysfs of this process's network namespace, read-only if need be. Returns false if it may not.
bool mount_sysfs(const std::filesystem::path& folder);
/// A mount of that file or folder, with all below it, which is in no namespace yet.
FileDescriptor copy_mount(const std::filesystem::path& source);
/// Mounts a copy at `target`, which it makes if need be.
void attach_mount(const FileDescriptor& mount, const std::filesystem::path& target);

/// Makes room for new entries in a folder that is not ours: a tmpfs covers it, and each entry that is not `left_out` is
/// bound back.
void cover_with_copy(const std::filesystem::path& folder, const std::set<std::string>& left_out);
/// Refuses further entries in a covered folder, where they would be lost.
void make_read_only(const std::filesystem::path& folder);

}  // namespace weft
