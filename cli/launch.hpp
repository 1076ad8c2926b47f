#pragma once

#include <string>
#include <vector>

#include "lab/live/rdma_mounts.hpp"

// Turning this process into a user's program.
namespace weft {

/// Makes the programs that follow load the verbs library, look for this hub, and use the device by default. Returns
/// what does the same for a program that loses its environment.
RdmaMounts preload_verbs(const std::string& hub);

/// Runs a program in place of this process. It returns only if it cannot, with a shell's status for that, having said
/// why.
int exec_program(const std::vector<std::string>& command);

}  // namespace weft
