// libc's calls that take memory away. A card would keep the pages, and here a region must not reach what is mapped in
// their place. These wrappers warn the regions first, even of memory that device/unmap_watch.hpp cannot watch.
//
// Each goes on to libc's own, which the registration caches of UCX, libfabric and Open MPI patch.

#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cstdarg>

#include "verbs/abi/next_definition.hpp"
#include "verbs/device/regions.hpp"

namespace weft::verbs {
namespace {

constinit NextDefinition<void*(void*, std::size_t, int, int, int, off_t)> next_mmap{"mmap"};
constinit NextDefinition<int(void*, std::size_t)> next_munmap{"munmap"};
constinit NextDefinition<void*(void*, std::size_t, std::size_t, int, ...)> next_mremap{"mremap"};
constinit NextDefinition<void*(int, const void*, int)> next_shmat{"shmat"};
constinit NextDefinition<int(const void*)> next_shmdt{"shmdt"};
constinit NextDefinition<long(long, ...)> next_syscall{"syscall"};

PageRange pages_at(const void* start, std::size_t length) {
  return PageRange::covering(reinterpret_cast<std::uintptr_t>(start), length);
}

/// The kernel refuses a start within a page, and then unmaps nothing.
void tell_regions(const void* start, std::size_t length) {
  const PageRange pages = pages_at(start, length);
  if (pages.start == reinterpret_cast<std::uintptr_t>(start)) Regions::of_process().on_unmap(pages);
}

void before_attach(int id, const void* address, int flags) {
  shmid_ds segment{};
  if ((flags & SHM_REMAP) != 0 && shmctl(id, IPC_STAT, &segment) == 0)
    tell_regions(reinterpret_cast<void*>(pages_at(address, 0).start), segment.shm_segsz);
}

}  // namespace
}  // namespace weft::verbs

using namespace weft::verbs;

extern "C" {

int munmap(void* addr, std::size_t len) noexcept {
  tell_regions(addr, len);
  return next_munmap.get()(addr, len);
}

// These two have names of their own, since <sys/mman.h> may give both the second.
void* map_memory(void* addr, std::size_t len, int prot, int flags, int fd, off_t offset) asm("mmap");
[[gnu::alias("mmap")]] decltype(map_memory) map_memory_64 asm("mmap64");

void* map_memory(void* addr, std::size_t len, int prot, int flags, int fd, off_t offset) {
  if ((flags & (MAP_FIXED | MAP_FIXED_NOREPLACE)) == MAP_FIXED) tell_regions(addr, len);
  return next_mmap.get()(addr, len, prot, flags, fd, offset);
}

void* mremap(void* addr, std::size_t old_len, std::size_t new_len, int flags, ...) noexcept {
  std::va_list rest;
  va_start(rest, flags);
  void* const target = (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP)) != 0 ? va_arg(rest, void*) : nullptr;
  va_end(rest);
  if ((flags & MREMAP_FIXED) != 0) tell_regions(target, new_len);

  const PageRange before = pages_at(addr, old_len);
  void* moved = next_mremap.get()(addr, old_len, new_len, flags, target);
  if (moved == MAP_FAILED && errno == EFAULT) {
    unmap_watch::release(before);
    moved = next_mremap.get()(addr, old_len, new_len, flags, target);
  }
  if (moved == MAP_FAILED) return moved;
  Regions::of_process().on_unmap({moved == addr ? pages_at(addr, new_len).end : before.start, before.end});
  return moved;
}

// The kernel reports neither of these two, so syscall() looks for them as well.

void* shmat(int shmid, const void* shmaddr, int shmflg) noexcept {
  before_attach(shmid, shmaddr, shmflg);
  return next_shmat.get()(shmid, shmaddr, shmflg);
}

int shmdt(const void* shmaddr) noexcept {
  const int result = next_shmdt.get()(shmaddr);
  if (result == 0) Regions::of_process().on_detach(reinterpret_cast<std::uintptr_t>(shmaddr));
  return result;
}

/// Like libc's own, it takes six arguments whatever the caller gave.
[[gnu::no_sanitize_address]] long syscall(long sysno, ...) noexcept {
  std::va_list rest;
  va_start(rest, sysno);
  std::array<long, 6> given{};
  for (long& argument : given) argument = va_arg(rest, long);
  va_end(rest);
  if (sysno == SYS_shmat)
    before_attach(static_cast<int>(given[0]), reinterpret_cast<void*>(given[1]), static_cast<int>(given[2]));
  const long result = next_syscall.get()(sysno, given[0], given[1], given[2], given[3], given[4], given[5]);
  if (sysno == SYS_shmdt && result == 0) Regions::of_process().on_detach(static_cast<std::uintptr_t>(given[0]));
  return result;
}
}
