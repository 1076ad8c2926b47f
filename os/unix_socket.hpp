#pragma once

#include <chrono>
#include <filesystem>

#include "os/clock.hpp"

namespace weft {

inline constexpr std::chrono::seconds socket_patience{10};

/// A connected socket whose calls time out after `socket_patience`, or a negative descriptor with errno set.
FileDescriptor connect_to(const std::filesystem::path& socket);

/// Whether this is a socket that nothing listens at, as a killed process leaves.
bool is_stale(const std::filesystem::path& socket);

}  // namespace weft
