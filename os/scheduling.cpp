#include "os/scheduling.hpp"

#include <sched.h>
#include <sys/syscall.h>
#include <array>
#include "base/units.hpp"
#include "os/descriptor.hpp"

namespace weft {
namespace {

/// The kernel's struct sched_attr, for which glibc 2.36 has no header.
struct SchedulerAttributes {
  std::uint32_t size = sizeof(SchedulerAttributes);
  std::uint32_t policy = 0;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::uint32_t priority = 0;
  std::uint64_t slice_ns = 0;
  std::array<std::uint64_t, 2> deadline_and_period{};
};

}  // namespace

std::vector<unsigned> allowed_cores() {
  cpu_set_t set;
  checked(sched_getaffinity(0, sizeof set, &set), "read which cores may be used");
  std::vector<unsigned> cores;
  for (unsigned core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &set)) cores.push_back(core);
  }
  return cores;
}

bool set_affinity(std::span<const unsigned> cores, pthread_t thread) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned core : cores) CPU_SET(core, &set);
  return pthread_setaffinity_np(thread, sizeof set, &set) == 0;
}

/// From Linux 6.12 a thread with a shorter slice may preempt one with a longer. Earlier kernels favour sleepers anyway.
void ask_for_prompt_wakeups(bool wanted) {
  SchedulerAttributes attributes;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 || attributes.policy != 0) return;
  attributes.slice_ns = wanted ? Duration{std::chrono::microseconds{100}}.count() : 0;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace weft
