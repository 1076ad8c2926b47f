#pragma once

#include <filesystem>
#include <string>
#include <vector>

// The folder in which switches and labs serve their APIs by default, and in which commands find them.
namespace weft {

/// A new path for a switch's socket in this user's private folder: $WEFT_RUNTIME_DIR, or else /tmp/weft-UID.
std::filesystem::path default_socket_path(const std::string& switch_name);

/// A new path in that folder for a lab's socket, which is_lab_socket() can tell from a switch's.
std::filesystem::path default_lab_socket_path(const std::string& lab_name);
bool is_lab_socket(const std::filesystem::path& socket);

/// The sockets in that folder that a switch or a lab answers at.
std::vector<std::filesystem::path> running_switches();

}  // namespace weft
