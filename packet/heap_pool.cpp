#include "packet/heap_pool.hpp"

#include <new>

namespace weft {
namespace {

constexpr std::align_val_t mbuf_alignment{alignof(rte_mbuf)};

/// A heap mbuf has no mempool and never an external buffer, so that buffer's pointer names its HeapPool instead.
HeapPool* owner_of(const rte_mbuf& mbuf) { return reinterpret_cast<HeapPool*>(mbuf.shinfo); }

/// Keeps the buffers of small frames for the next ones, which then find them in the cache. AddressSanitizer must see
/// each buffer's true size and life, so under it nothing is small.
class SpareBuffers {
 public:
#ifdef __SANITIZE_ADDRESS__
  static constexpr std::size_t small = 0;
#else
  static constexpr std::size_t small = Packet::headroom + Packet::private_size;
#endif

  SpareBuffers() = default;
  SpareBuffers(const SpareBuffers&) = delete;
  SpareBuffers& operator=(const SpareBuffers&) = delete;
  ~SpareBuffers() {
    while (first_ != nullptr) ::operator delete(std::exchange(first_, first_->next), mbuf_alignment);
  }

  void* take(std::size_t length) {
    if (length <= small && first_ != nullptr) return std::exchange(first_, first_->next);
    return ::operator new(sizeof(rte_mbuf) + std::max(length, small), mbuf_alignment);
  }

  void give(rte_mbuf* mbuf) {
    // An mbuf that was attached to another tells that one's length.
    if (mbuf->buf_len > small || RTE_MBUF_CLONED(mbuf)) return ::operator delete(mbuf, mbuf_alignment);
    mbuf->next = std::exchange(first_, mbuf);
  }

 private:
  rte_mbuf* first_ = nullptr;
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
