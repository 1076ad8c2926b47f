#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "transport/roce/work.hpp"
#include "verbs/device/limits.hpp"
#include "verbs/device/unmap_watch.hpp"

struct ibv_pd;  // NOLINT(readability-identifier-naming): rdma-core's name

namespace weft::verbs {

/// A process's registered memory. Its calls need the device's lock, but for those that say otherwise.
class Regions {
 public:
  struct Grant {
    const ibv_pd* domain = nullptr;
    std::uintptr_t start = 0;
    std::uint64_t length = 0;
    std::uint64_t iova = 0;  // the address that work requests give for `start`
    unsigned access = 0;     // IBV_ACCESS_*
  };

  /// The table is never destroyed, since munmap() may be called at any time.
  static Regions& of_process();

  /// Refuses memory that is not mapped with the rights that the grant needs.
  std::uint32_t add(const Grant& grant);
  /// Sets aside, for a memory window, the keys that differ from the one returned only in their lowest byte.
  std::uint32_t reserve_keys();
  /// The region keeps its key.
  void replace(std::uint32_t key, const Grant& grant);
  void remove(std::uint32_t key);

  bool allows(const ibv_pd* domain, std::uint32_t key, std::uint64_t address, std::uint64_t length,
              unsigned access) const;
  bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) const;
  bool write(std::uint32_t key, std::uint64_t address, ByteView from) const;

  // Any thread may call the next four, with any lock.

  /// While a thread has this lock, no other thread copies to or from a region.
  using CopyLock = std::unique_lock<std::mutex>;
  CopyLock stop_copies() const { return CopyLock{copying_}; }
  /// Marks unmapped memory as gone, since whatever is mapped there later is not what was registered.
  void on_unmap(PageRange pages);
  void on_unmap(PageRange pages, const CopyLock& held);
  /// Marks as gone a System V segment that began at this address, whose size the kernel no longer tells.
  void on_detach(std::uintptr_t start);

  /// Call it in a child process, in which the parent's regions are of no use.
  void forget_in_child();

 private:
  struct Span {
    std::atomic<std::uintptr_t> start{};
    std::atomic<std::uintptr_t> end{};

    bool overlaps(std::uintptr_t from, std::uintptr_t to) const { return from < end && to > start; }
  };

  struct Entry {
    Grant grant;
    std::uint32_t key = 0;  // holds the entry's index, and how often the entry has been used
    std::uint32_t next_free = 0;
    Span mapped;
    std::array<Span, 4> gone;  // the unmapped spans; the last grows to cover any more
  };

  Entry& take_entry();
  void fill(Entry& entry, const Grant& grant);
  static void add_hole(Entry& entry, PageRange pages);
  std::span<Entry> entries_in_use() { return std::span{entries_}.subspan(1, highest_); }
  /// Null unless the key is in use and its memory covers the range.
  std::uint8_t* locate(std::uint32_t key, std::uint64_t address, std::uint64_t length) const;

  std::array<Entry, max_objects + 1> entries_{};
  std::atomic<std::uint32_t> highest_{};
  std::uint32_t first_free_ = 0;
  mutable std::mutex copying_;
};

}  // namespace weft::verbs
