#pragma once

#include <map>
#include <string>

// Environment variables that weft sets for a program, unless the user has. docs/verbs.md lists them.
namespace weft {

using Presets = std::map<std::string, std::string>;

/// The variables whose defaults would keep a library off the device, or crash it.
Presets device_presets();
/// The variables for MPI's launchers on a lab's host, which start ranks through that remote shell.
Presets launcher_presets(const std::string& remote_shell);
/// What PyTorch's env:// rendezvous reads, for one rank on each host.
Presets rank_presets(std::size_t rank, std::size_t ranks, const std::string& first_host);

/// Sets the variables that are not set. Returns all of them as the lines of /etc/environment.
std::string apply_presets(const Presets& presets);

}  // namespace weft
