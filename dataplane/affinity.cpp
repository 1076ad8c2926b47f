#include "dataplane/affinity.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>

#include "base/text.hpp"
#include "os/clock.hpp"
#include "qos/profile.hpp"

namespace weft {

std::vector<unsigned> allowed_cores() {
  cpu_set_t set;
  checked(sched_getaffinity(0, sizeof set, &set), "read which cores may be used");
  std::vector<unsigned> cores;
  for (unsigned core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

bool run_on(std::span<const unsigned> cores, pthread_t thread) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned core : cores) CPU_SET(core, &set);
  return pthread_setaffinity_np(thread, sizeof set, &set) == 0;
}

std::vector<unsigned> parse_cores(std::string_view text) {
  const auto refuse = [&](const std::string& cause) { return InputError{"--cores " + quote(text) + ": " + cause}; };
  const std::vector<unsigned> allowed = allowed_cores();
  std::vector<unsigned> cores;
  for (const std::string_view part : split(text, ',')) {
    const std::vector<std::string_view> ends = split(part, '-');
    const auto first = parse_unsigned(trimmed(ends.front()));
    const auto last = parse_unsigned(trimmed(ends.back()));
    if (ends.size() > 2 || !first || !last || *first > *last || *last >= CPU_SETSIZE) {
      throw refuse("expected core numbers, like 1,2 or 4-7");
    }
    for (auto core = static_cast<unsigned>(*first); core <= *last; ++core) {
      if (std::ranges::count(cores, core) > 0) throw refuse(fmt::format("core {} is named twice", core));
      // An isolated core is outside the inherited affinity, yet can be had by asking. So ask.
      const bool usable = run_on({&core, 1});
      run_on(allowed);
      if (!usable)
        throw refuse(fmt::format("core {} cannot be used here; choose from {}", core, fmt::join(allowed, ",")));
      cores.push_back(core);
    }
  }
  if (cores.size() > max_shards) throw refuse(fmt::format("a switch has at most {} workers", max_shards));
  return cores;
}

}  // namespace weft
