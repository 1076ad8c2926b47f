#pragma once

#include <functional>
#include <string>
#include <vector>

namespace weft {

/// Runs `run(rank)` in a child process for each host, passes signals on, and waits for all. Only the first has this
/// process's input. Returns 0, or the status of the first that failed, after which the others are ended.
int run_ranks(const std::vector<std::string>& hosts, const std::function<int(std::size_t)>& run);

}  // namespace weft
