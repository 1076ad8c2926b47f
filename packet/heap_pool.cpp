#include "packet/heap_pool.hpp"

#include <new>

namespace weft {
namespace {

constexpr std::align_val_t mbuf_alignment{alignof(rte_mbuf)};

/// A heap mbuf has no mempool and never an external buffer, so that buffer's pointer names its HeapPool instead.
HeapPool* owner_of(const rte_mbuf& mbuf) { return reinterpret_cast<HeapPool*>(mbuf.shinfo); }

}  // namespace

Packet HeapPool::allocate(std::size_t size) {
  auto* mbuf = new (::operator new(sizeof(rte_mbuf) + Packet::headroom + size, mbuf_alignment)) rte_mbuf{};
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
  ::operator delete(mbuf, mbuf_alignment);
}

}  // namespace weft
