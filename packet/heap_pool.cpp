#include "packet/heap_pool.hpp"

#include <array>
#include <new>

namespace weft {
namespace {

constexpr std::align_val_t mbuf_alignment{alignof(rte_mbuf)};

/// A heap mbuf has no mempool and never an external buffer, so that buffer's pointer names its HeapPool instead.
HeapPool* owner_of(const rte_mbuf& mbuf) { return reinterpret_cast<HeapPool*>(mbuf.shinfo); }

/// Keeps buffers for the next frames of about their size, which then find them in the cache. AddressSanitizer must see
/// each buffer's true size and life, so under it none is kept.
class SpareBuffers {
 public:
  SpareBuffers() = default;
  SpareBuffers(const SpareBuffers&) = delete;
  SpareBuffers& operator=(const SpareBuffers&) = delete;
  ~SpareBuffers() {
    for (Shelf& shelf : shelves_) {
      while (shelf.count > 0) ::operator delete(shelf.take(), mbuf_alignment);
    }
  }

  void* take(std::size_t length) {
    const std::size_t index = shelf_for(length);
    if (index >= shelves_.size()) return ::operator new(sizeof(rte_mbuf) + length, mbuf_alignment);
    if (shelves_[index].count > 0) return shelves_[index].take();
    return ::operator new(sizeof(rte_mbuf) + small + index * step, mbuf_alignment);
  }

  void give(rte_mbuf* mbuf) {
    const std::size_t index = shelf_for(mbuf->buf_len);
    // An mbuf that was attached to another tells that one's length.
    if (index >= shelves_.size() || RTE_MBUF_CLONED(mbuf) || (index > 0 && shelves_[index].count >= most_large))
      return ::operator delete(mbuf, mbuf_alignment);
    mbuf->next = std::exchange(shelves_[index].first, mbuf);
    ++shelves_[index].count;
  }

 private:
  static constexpr std::size_t small = Packet::headroom + Packet::private_size;
  static constexpr std::size_t step = 256;
  static constexpr std::size_t most_large = 128;  // on each shelf but the first
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t shelf_count = 0;
#else
  static constexpr std::size_t shelf_count = 1 + longest_frame / step;
#endif

  struct Shelf {
    rte_mbuf* first = nullptr;
    std::size_t count = 0;

    rte_mbuf* take() {
      --count;
      return std::exchange(first, first->next);
    }
  };

  static std::size_t shelf_for(std::size_t length) { return length <= small ? 0 : (length - small + step - 1) / step; }

  std::array<Shelf, shelf_count> shelves_{};
};

SpareBuffers& spare_buffers() {
  thread_local SpareBuffers buffers;
  return buffers;
}

}  // namespace

Packet HeapPool::allocate(std::size_t size) {
  auto* mbuf = new (spare_buffers().take(Packet::headroom + size)) rte_mbuf{};
  mbuf->buf_addr = mbuf + 1;
  mbuf->buf_len = static_cast<std::uint16_t>(Packet::headroom + size);
  mbuf->data_off = Packet::headroom;
  mbuf->data_len = static_cast<std::uint16_t>(size);
  mbuf->pkt_len = static_cast<std::uint32_t>(size);
  mbuf->nb_segs = 1;
  mbuf->refcnt = 1;
  mbuf->shinfo = reinterpret_cast<rte_mbuf_ext_shared_info*>(this);
  outstanding_.fetch_add(1, std::memory_order_relaxed);
  return Packet{mbuf};
}

void HeapPool::recycle(rte_mbuf* mbuf) noexcept {
  owner_of(*mbuf)->outstanding_.fetch_sub(1, std::memory_order_relaxed);
  spare_buffers().give(mbuf);
}

}  // namespace weft
