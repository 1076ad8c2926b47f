#include "dataplane/affinity.hpp"

#include <sched.h>
#include "os/descriptor.hpp"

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

}  // namespace weft
