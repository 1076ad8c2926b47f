#include "verbs/device/regions.hpp"

#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "verbs/device/guarded_copy.hpp"

namespace weft::verbs {
namespace {

Regions regions;

constexpr unsigned index_shift = 16;

std::uintptr_t page_size() { return static_cast<std::uintptr_t>(getpagesize()); }

/// Faults the pages in, as pinning them would.
bool is_usable(const Regions::Grant& grant) {
  const std::uintptr_t first = grant.start / page_size() * page_size();
  void* const place = reinterpret_cast<void*>(first);
  const std::size_t length = grant.start + grant.length - first;
  const int advice = (grant.access & IBV_ACCESS_LOCAL_WRITE) != 0 ? MADV_POPULATE_WRITE : MADV_POPULATE_READ;
  const bool can_populate = madvise(nullptr, 0, advice) == 0;  // from Linux 5.14
  return (can_populate ? madvise(place, length, advice) : msync(place, length, MS_ASYNC)) == 0;
}

void check(const Regions::Grant& grant) {
  require(grant.start + grant.length >= grant.start && grant.iova + grant.length >= grant.iova);
  require(grant.length == 0 || is_usable(grant), EFAULT);
}

unsigned flag_for(roce::Access access) {
  switch (access) {
    case roce::Access::local_read: break;
    case roce::Access::local_write: return IBV_ACCESS_LOCAL_WRITE;
    case roce::Access::remote_read: return IBV_ACCESS_REMOTE_READ;
    case roce::Access::remote_write: return IBV_ACCESS_REMOTE_WRITE;
    case roce::Access::remote_atomic: return IBV_ACCESS_REMOTE_ATOMIC;
  }
  return 0;
}

}  // namespace

Regions& Regions::of_process() { return regions; }

std::uint32_t Regions::add(const Grant& grant) {
  check(grant);
  require(first_free_ != 0 || highest_ < most_objects, ENOMEM);
  install_copy_guard();
  const std::uint32_t index = first_free_ != 0 ? first_free_ : ++highest_;
  Entry& entry = entries_[index];
  first_free_ = std::exchange(entry.next_free, 0);
  entry.key = index << index_shift | static_cast<std::uint16_t>(entry.key + 1);
  fill(entry, grant);
  return entry.key;
}

void Regions::replace(std::uint32_t key, const Grant& grant) {
  check(grant);
  fill(entries_[key >> index_shift], grant);
}

void Regions::fill(Entry& entry, const Grant& grant) {
  entry.grant = grant;
  for (Span& hole : entry.gone) {
    hole.start = UINTPTR_MAX;
    hole.end = 0;
  }
  entry.mapped.start = grant.start;
  entry.mapped.end = grant.start + grant.length;
}

void Regions::remove(std::uint32_t key) {
  Entry& entry = entries_[key >> index_shift];
  entry.grant = {};
  entry.mapped.end = 0;
  entry.next_free = std::exchange(first_free_, key >> index_shift);
}

std::uint8_t* Regions::locate(std::uint32_t key, std::uint64_t address, std::uint64_t length) const {
  const Entry& entry = entries_[key >> index_shift];
  const Grant& grant = entry.grant;
  const std::uint64_t offset = address - grant.iova;
  if (entry.key != key || grant.domain == nullptr || offset > grant.length || length > grant.length - offset) {
    return nullptr;
  }
  const std::uintptr_t start = grant.start + offset;
  const auto is_in_the_way = [&](const Span& hole) { return hole.overlaps(start, start + length); };
  return std::ranges::any_of(entry.gone, is_in_the_way) ? nullptr : reinterpret_cast<std::uint8_t*>(start);
}

bool Regions::allows(const ibv_pd* domain, const roce::Extent& extent, roce::Access access) const {
  const Grant& grant = entries_[extent.key >> index_shift].grant;
  return grant.domain == domain && (flag_for(access) & ~grant.access) == 0 &&
         locate(extent.key, extent.address, extent.length) != nullptr;
}

bool Regions::read(std::uint32_t key, std::uint64_t address, ByteSpan into) const {
  const std::uint8_t* const place = locate(key, address, into.size());
  return place != nullptr && guarded_copy(into.data(), {place, into.size()});
}

bool Regions::write(std::uint32_t key, std::uint64_t address, ByteView from) const {
  std::uint8_t* const place = locate(key, address, from.size());
  return place != nullptr && guarded_copy(place, from);
}

void Regions::on_unmap(std::uintptr_t start, std::size_t length) {
  if (start % page_size() != 0 || length == 0) return;  // the kernel refuses these, and unmaps nothing
  const std::uintptr_t end = start + (length + page_size() - 1) / page_size() * page_size();
  for (Entry& entry : std::span{entries_}.subspan(1, highest_)) {
    if (!entry.mapped.overlaps(start, end)) continue;
    Span& hole =
        *std::find_if(entry.gone.begin(), entry.gone.end() - 1, [](const Span& each) { return each.end == 0; });
    hole.start = std::min(hole.start.load(), start);
    hole.end = std::max(hole.end.load(), end);
  }
}

}  // namespace weft::verbs
