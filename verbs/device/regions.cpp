#include "verbs/device/regions.hpp"

#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "verbs/device/guarded_copy.hpp"

namespace weft::verbs {
namespace {

constinit Regions regions;

constexpr unsigned index_shift = 16;

constexpr std::uint32_t window_tags = 0xff;

PageRange pages_of(const Regions::Grant& grant) { return PageRange::covering(grant.start, grant.length); }

/// Faults the pages in, as pinning them would.
bool is_usable(const Regions::Grant& grant) {
  const std::uintptr_t first = pages_of(grant).start;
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

}  // namespace

Regions& Regions::of_process() { return regions; }

Regions::Entry& Regions::take_entry() {
  require(first_free_ != 0 || highest_ < max_objects, ENOMEM);
  const std::uint32_t index = first_free_ != 0 ? first_free_ : ++highest_;
  Entry& entry = entries_[index];
  first_free_ = std::exchange(entry.next_free, 0);
  entry.key = index << index_shift | static_cast<std::uint16_t>(entry.key + 1);
  return entry;
}

std::uint32_t Regions::add(const Grant& grant) {
  check(grant);
  install_copy_guard();
  Entry& entry = take_entry();
  fill(entry, grant);
  return entry.key;
}

std::uint32_t Regions::reserve_keys() {
  // The entry's next user starts after all of the window's keys.
  std::uint32_t& key = take_entry().key;
  const auto first = static_cast<std::uint16_t>((key + window_tags) & ~window_tags);
  key = key >> index_shift << index_shift | first | window_tags;
  return key & ~window_tags;
}

void Regions::replace(std::uint32_t key, const Grant& grant) {
  check(grant);
  fill(entries_[key >> index_shift], grant);
}

void Regions::fill(Entry& entry, const Grant& grant) {
  if (grant.length > 0) {
    unmap_watch::await_reports();  // a pending report may be of earlier memory at these addresses
    unmap_watch::add(pages_of(grant));
  }
  if (entry.grant.length > 0) unmap_watch::remove(pages_of(entry.grant));
  const CopyLock no_unmaps = stop_copies();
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
  fill(entry, {});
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

bool Regions::allows(const ibv_pd* domain, std::uint32_t key, std::uint64_t address, std::uint64_t length,
                     unsigned access) const {
  const Grant& grant = entries_[key >> index_shift].grant;
  return grant.domain == domain && (access & ~grant.access) == 0 && locate(key, address, length) != nullptr;
}

bool Regions::read(std::uint32_t key, std::uint64_t address, ByteSpan into) const {
  const CopyLock copying{copying_};
  const std::uint8_t* const place = locate(key, address, into.size());
  return place != nullptr && guarded_copy(into.data(), {place, into.size()});
}

bool Regions::write(std::uint32_t key, std::uint64_t address, ByteView from) const {
  const CopyLock copying{copying_};
  std::uint8_t* const place = locate(key, address, from.size());
  return place != nullptr && guarded_copy(place, from);
}

void Regions::add_hole(Entry& entry, PageRange pages) {
  // The kernel reports again what libc's call has announced.
  const auto has_room = [&](const Span& hole) {
    return hole.end == 0 || (hole.start <= pages.end && hole.end >= pages.start);
  };
  Span& hole = *std::find_if(entry.gone.begin(), entry.gone.end() - 1, has_room);
  hole.start = std::min(hole.start.load(), pages.start);
  hole.end = std::max(hole.end.load(), pages.end);
}

void Regions::on_unmap(PageRange pages) {
  const auto is_hit = [&](const Entry& entry) { return entry.mapped.overlaps(pages.start, pages.end); };
  if (pages.start < pages.end && std::ranges::any_of(entries_in_use(), is_hit)) on_unmap(pages, stop_copies());
}

void Regions::on_unmap(PageRange pages, const CopyLock& /*held*/) {
  for (Entry& entry : entries_in_use()) {
    if (pages.start < pages.end && entry.mapped.overlaps(pages.start, pages.end)) add_hole(entry, pages);
  }
}

void Regions::on_detach(std::uintptr_t start) {
  const CopyLock no_copies = stop_copies();
  for (Entry& entry : entries_in_use()) {
    if (entry.mapped.end <= start) continue;
    const PageRange from{PageRange::covering(std::max(entry.mapped.start.load(), start), 0).start, entry.mapped.end};
    if (msync(reinterpret_cast<void*>(from.start), 1, MS_ASYNC) != 0) add_hole(entry, from);
  }
}

void Regions::forget_in_child() {
  std::construct_at(&copying_);  // a thread that the child lacks may have held it
  unmap_watch::forget_in_child();
  for (Entry& entry : entries_in_use()) entry.mapped.end = 0;
}

}  // namespace weft::verbs
