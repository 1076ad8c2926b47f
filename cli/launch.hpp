#pragma once

#include <string>
#include <vector>

// Turning this process into a user's program.
namespace weft {

/// Makes the programs that follow load the verbs library, and look for this hub.
void preload_verbs(const std::string& hub);

/// Returns only if it cannot, with a shell's status for that, having said why.
int become(const std::vector<std::string>& command);

}  // namespace weft
