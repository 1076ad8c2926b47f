#include "verbs/device/qp_memory.hpp"

namespace weft::verbs {
namespace {

/// Inline data is read through a key of its own. The high half of an address says which request's.
constexpr std::uint32_t inline_key = 0;
constexpr unsigned inline_shift = 32;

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

std::vector<roce::Extent> QpMemory::extents_of(std::span<const ibv_sge> list) {
  std::vector<roce::Extent> extents;
  extents.reserve(list.size());
  for (const ibv_sge& given : list) extents.push_back({given.addr, given.length, std::max(given.lkey, inline_key + 1)});
  return extents;
}

roce::Extent QpMemory::keep_inline(std::span<const ibv_sge> list) {
  const std::uint32_t index = std::exchange(next_inline_, (next_inline_ + 1) % attributes_.cap.max_send_wr);
  inline_data_.resize(std::max<std::size_t>(inline_data_.size(), index + 1));
  std::vector<std::uint8_t>& kept = inline_data_[index];
  kept.clear();
  for (const ibv_sge& extent : list) {
    const auto* const start = reinterpret_cast<const std::uint8_t*>(extent.addr);
    kept.insert(kept.end(), start, start + extent.length);
  }
  return {std::uint64_t{index} << inline_shift, static_cast<std::uint32_t>(kept.size()), inline_key};
}

bool QpMemory::allows(const roce::Extent& extent, roce::Access access) const {
  using enum roce::Access;
  if (extent.key == inline_key) return access == local_read;
  const unsigned flag = flag_for(access);
  const bool is_remote = access != local_read && access != local_write;
  if (is_remote && (flag & attributes_.qp_access_flags) == 0) return false;
  if (windows_.is_window(extent.key)) return is_remote && windows_.allows(extent, flag, window_user());
  const auto is_allowed_in = [&](const ibv_pd* domain) {
    return Regions::of_process().allows(domain, extent.key, extent.address, extent.length, flag);
  };
  // A shared queue's buffers are in its own domain.
  return is_allowed_in(qp_.pd) || (access == local_write && qp_.srq != nullptr && is_allowed_in(qp_.srq->pd));
}

std::optional<roce::Extent> QpMemory::in_region(std::uint32_t key, std::uint64_t address, std::size_t length) const {
  const roce::Extent extent{address, static_cast<std::uint32_t>(length), key};
  return windows_.is_window(key) ? windows_.in_region(extent) : extent;
}

bool QpMemory::read(std::uint32_t key, std::uint64_t address, ByteSpan into) {
  if (key == inline_key) {
    std::copy_n(inline_data_[address >> inline_shift].begin() + static_cast<std::uint32_t>(address), into.size(),
                into.begin());
    return true;
  }
  const std::optional<roce::Extent> own = in_region(key, address, into.size());
  return own && Regions::of_process().read(own->key, own->address, into);
}

bool QpMemory::write(std::uint32_t key, std::uint64_t address, ByteView from) {
  const std::optional<roce::Extent> own = in_region(key, address, from.size());
  return own && Regions::of_process().write(own->key, own->address, from);
}

std::optional<roce::ReceiveRequest> QpMemory::take_shared_buffer() {
  auto* const shared = static_cast<SharedQueue*>(qp_.srq);
  if (shared == nullptr || shared->requests.empty()) return {};
  roce::ReceiveRequest request = std::move(shared->requests.front());
  shared->requests.pop_front();
  if (shared->requests.size() < shared->limits.srq_limit) {
    shared->limits.srq_limit = 0;
    Context::of(shared->context).raise(IBV_EVENT_SRQ_LIMIT_REACHED, {.srq = shared}, shared);
  }
  return request;
}

}  // namespace weft::verbs
