#pragma once

#include <array>
#include <atomic>

#include "transport/roce/work.hpp"
#include "verbs/device/limits.hpp"

struct ibv_pd;  // NOLINT(readability-identifier-naming): rdma-core's name

namespace weft::verbs {

/// A process's registered memory. All but on_unmap() need the device's lock.
class Regions {
 public:
  struct Grant {
    const ibv_pd* domain = nullptr;
    std::uintptr_t start = 0;
    std::uint64_t length = 0;
    std::uint64_t iova = 0;  // the address that work requests give for `start`
    unsigned access = 0;     // IBV_ACCESS_*
  };

  /// It is never destroyed, since munmap() may be called at any time.
  static Regions& of_process();

  /// Refuses memory that is not mapped with the rights that the grant needs.
  std::uint32_t add(const Grant& grant);
  /// The key stays.
  void replace(std::uint32_t key, const Grant& grant);
  void remove(std::uint32_t key);

  bool allows(const ibv_pd* domain, const roce::Extent& extent, roce::Access access) const;
  bool read(std::uint32_t key, std::uint64_t address, ByteSpan into) const;
  bool write(std::uint32_t key, std::uint64_t address, ByteView from) const;

  /// Whatever is mapped there later is not what was registered. Any thread may call this, with any lock.
  void on_unmap(std::uintptr_t start, std::size_t length);

 private:
  struct Span {
    std::atomic<std::uintptr_t> start{};
    std::atomic<std::uintptr_t> end{};

    bool overlaps(std::uintptr_t from, std::uintptr_t to) const { return from < end && to > start; }
  };

  struct Entry {
    Grant grant;
    std::uint32_t key = 0;  // its index, and how often it has been used
    std::uint32_t next_free = 0;
    Span mapped;
    std::array<Span, 4> gone;  // the last grows to cover any more
  };

  static void fill(Entry& entry, const Grant& grant);
  /// Null unless the key is in use and its memory covers the range.
  std::uint8_t* locate(std::uint32_t key, std::uint64_t address, std::uint64_t length) const;

  std::array<Entry, most_objects + 1> entries_{};
  std::atomic<std::uint32_t> highest_{};
  std::uint32_t first_free_ = 0;
};

}  // namespace weft::verbs
