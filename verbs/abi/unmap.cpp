// The one call of libc's that the library stands in front of.

#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "verbs/device/regions.hpp"

namespace weft::verbs {
namespace {

using Munmap = int (*)(void*, std::size_t);

int munmap_by_system_call(void* start, std::size_t length) {
  return static_cast<int>(syscall(SYS_munmap, start, length));
}

/// Registration caches, such as libfabric's and Open MPI's, hear of an unmapping by patching libc's munmap().
Munmap next_munmap() {
  static constinit std::atomic<Munmap> found = nullptr;
  [[gnu::tls_model("initial-exec")]] static constinit thread_local volatile bool is_looking = false;
  if (const Munmap next = found.load(std::memory_order_relaxed)) return next;
  // dlsym() may use the program's allocator, which may unmap.
  if (is_looking) return munmap_by_system_call;
  is_looking = true;
  const auto next = reinterpret_cast<Munmap>(dlsym(RTLD_NEXT, "munmap"));
  is_looking = false;
  return found = next != nullptr ? next : munmap_by_system_call;
}

/// At load, since dlsym() takes the loader's lock, which a caller of munmap() may not be able to wait for.
[[gnu::constructor]] void find_next_munmap() { next_munmap(); }

}  // namespace
}  // namespace weft::verbs

/// A card would keep the pages. Here the region must not reach what is mapped in their place.
extern "C" int munmap(void* addr, std::size_t len) noexcept {
  weft::verbs::Regions::of_process().on_unmap(reinterpret_cast<std::uintptr_t>(addr), len);
  return weft::verbs::next_munmap()(addr, len);
}
