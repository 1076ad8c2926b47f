#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "os/descriptor.hpp"

// Changes to a mount namespace of this process's own. All throw std::system_error.
namespace weft {

/// Gives this process such a namespace, which still follows the machine's mounts. Returns false, with errno set, when
/// it may not have one.
bool take_own_mounts();

void mount_tmpfs(const std::filesystem::path& folder);
/// A mount of that file or folder, with all below it, which is in no namespace yet.
FileDescriptor copy_mount(const std::filesystem::path& source);
/// Makes the target first, if it is not there.
void attach_mount(const FileDescriptor& mount, const std::filesystem::path& target);

/// Makes room for new entries in a folder that is not ours: a tmpfs covers it, with each entry but these bound back.
void cover_with_copy(const std::filesystem::path& folder, const std::set<std::string>& left_out);
/// Refuses further entries in such a tmpfs, where they would be lost.
void make_read_only(const std::filesystem::path& folder);

/// Everybody may read it, whatever the umask.
void write_public_file(const std::filesystem::path& file, const std::string& text, bool executable = false);
void make_public_folder(const std::filesystem::path& folder);
/// Empty for a file that cannot be read.
std::string text_of_file(const std::filesystem::path& file);

}  // namespace weft
