#include "os/memory.hpp"

#include <sys/resource.h>
#include <algorithm>
#include <limits>
#include "base/text.hpp"
#include "os/files.hpp"

namespace weft {

Bytes available_memory() {
  constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();
  const std::optional<std::int64_t> free_kibibytes = read_field("/proc/meminfo", "MemAvailable");
  std::uint64_t available = free_kibibytes ? *free_kibibytes * 1024 : unlimited;
  for (const char* file : {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"})
    available = std::min(available, parse_unsigned(read_word(file)).value_or(unlimited));
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur < available) {
    const std::uint64_t mapped = parse_unsigned(read_word("/proc/self/statm")).value_or(0) * getpagesize();
    available = limit.rlim_cur - std::min<std::uint64_t>(limit.rlim_cur, mapped);
  }
  return {static_cast<std::int64_t>(available)};
}

Bytes peak_resident_memory() { return {read_field("/proc/self/status", "VmHWM").value_or(0) * 1024}; }

}  // namespace weft
