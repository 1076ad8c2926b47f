#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "os/unix_socket.hpp"

// Where switches' Unix sockets are, and whether anything is behind them.
namespace weft {

/// Throws InputError if the path is too long for a socket.
void check_socket_path(const std::filesystem::path& socket);

/// Makes a path free to serve at, removing a socket that a killed process left. Throws InputError if it is in use.
void claim_socket_path(const std::filesystem::path& socket);

/// A new path in this user's private folder: $WEFT_RUNTIME_DIR, or else /tmp/weft-UID.
std::filesystem::path default_socket_path(const std::string& switch_name);

/// The same for a lab, whose socket is_lab_socket() can tell.
std::filesystem::path default_lab_socket_path(const std::string& lab_name);
bool is_lab_socket(const std::filesystem::path& socket);

/// The sockets in that folder that a switch or a lab answers at.
std::vector<std::filesystem::path> running_switches();

}  // namespace weft
