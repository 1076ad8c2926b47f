#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>
#include "os/descriptor.hpp"

// Small files, such as the kernel's under /proc and /sys.
namespace weft {

/// `flags` are open()'s, to which it adds O_CLOEXEC. Throws std::system_error.
FileDescriptor open_file(const std::string& path, int flags);

/// All of a file, or an empty text if it cannot be read.
std::string read_small_file(const std::string& path);

/// The first word of a file, which is all of a setting under /proc/sys or /sys. Empty if it cannot be read.
std::string read_word(const std::string& path);

/// The number after `key` in a file of `Key: NUMBER` lines, such as /proc/meminfo.
std::optional<std::int64_t> read_field(const std::string& path, std::string_view key);

/// Writes all of the bytes, in as many calls as that takes. Returns false, with errno set, if one fails.
bool write_all(int fd, std::string_view bytes);

/// Makes a file or a folder that everybody may read, whatever the umask. Throws std::system_error.
void write_public_file(const std::string& path, const std::string& text, bool executable = false);
void make_public_folder(const std::string& path);

/// The descriptors that this process has open.
std::vector<int> open_descriptors();

}  // namespace weft
