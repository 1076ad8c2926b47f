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
    small_.clear();
    for (Shelf& shelf : large_) shelf.clear();
  }

  void* take(std::size_t length) {
    if (length > small) return take_large(length);
    return small_.first != nullptr ? small_.take() : make(small);
  }

  void give(rte_mbuf* mbuf) {
    // An mbuf that was attached to another tells that one's length.
    if (RTE_MBUF_CLONED(mbuf)) return ::operator delete(mbuf, mbuf_alignment);
    if (mbuf->buf_len > small) return give_large(mbuf);
    small_.put(mbuf);
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t small = 0;
  static constexpr std::size_t max_on_large_shelf = 0;
  static constexpr std::size_t step = 1;
#else
  static constexpr std::size_t small = Packet::headroom + Packet::private_size;
  static constexpr std::size_t max_on_large_shelf = 128;
  static constexpr std::size_t step = 256;
#endif
  static constexpr std::size_t large_shelves = 40;  // with that step, enough for a jumbo frame

  struct Shelf {
    rte_mbuf* first = nullptr;

    rte_mbuf* take() { return std::exchange(first, first->next); }
    void put(rte_mbuf* mbuf) { mbuf->next = std::exchange(first, mbuf); }
    void clear() {
      while (first != nullptr) ::operator delete(take(), mbuf_alignment);
    }
  };

  static void* make(std::size_t length) { return ::operator new(sizeof(rte_mbuf) + length, mbuf_alignment); }
  static std::size_t shelf_for(std::size_t length) { return (length - small - 1) / step; }

  void* take_large(std::size_t length) {
    const std::size_t index = shelf_for(length);
    if (index >= large_shelves || counts_[index] == 0) return make(small + (index + 1) * step);
    --counts_[index];
    return large_[index].take();
  }

  void give_large(rte_mbuf* mbuf) {
    const std::size_t index = shelf_for(mbuf->buf_len);
    if (index >= large_shelves || counts_[index] == max_on_large_shelf) return ::operator delete(mbuf, mbuf_alignment);
    ++counts_[index];
    large_[index].put(mbuf);
  }

  Shelf small_;
  std::array<Shelf, large_shelves> large_{};
  std::array<std::size_t, large_shelves> counts_{};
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
