#include "packet/packet.hpp"

#include <rte_mbuf.h>

#include <cstring>

#include "packet/heap_pool.hpp"
#include "packet/pool.hpp"

namespace weft {
namespace {

/// Copying this much costs less than a second mbuf does.
constexpr std::size_t worth_sharing = 2 * Packet::private_size;

void free_heap_piece(rte_mbuf* piece) {
  rte_mbuf* owner = RTE_MBUF_CLONED(piece) ? rte_mbuf_from_indirect(piece) : piece;
  if (owner != piece) HeapPool::recycle(piece);
  if (rte_mbuf_refcnt_update(owner, -1) == 0) HeapPool::recycle(owner);
}

}  // namespace

void Packet::free_chain(rte_mbuf* mbuf) noexcept {
  if (mbuf->pool != nullptr) {
    rte_pktmbuf_free(mbuf);
    return;
  }
  while (mbuf != nullptr) free_heap_piece(std::exchange(mbuf, mbuf->next));
}

void Packet::copy_to(std::uint8_t* out) const {
  for_each_piece([&](ByteView piece) {
    std::memcpy(out, piece.data(), piece.size());
    out += piece.size();
  });
}

void Packet::cut_end(std::size_t count) {
  mbuf_->pkt_len -= count;
  rte_mbuf* last = mbuf_;
  std::uint32_t left = mbuf_->pkt_len;
  mbuf_->nb_segs = 1;
  while (left > last->data_len) {
    left -= last->data_len;
    last = last->next;
    ++mbuf_->nb_segs;
  }
  assert(last == mbuf_ || last->refcnt == 1);  // a tail from ZeroTails is other frames' too
  last->data_len = static_cast<std::uint16_t>(left);
  if (rte_mbuf* rest = std::exchange(last->next, nullptr)) free_chain(rest);
}

rte_mbuf& Packet::last_mbuf() const { return *rte_pktmbuf_lastseg(mbuf_); }

bool Packet::extend(PacketPool& pool, std::size_t count) {
  if (is_one_piece()) {
    std::uint8_t* start = push(count);
    std::memmove(start, start + count, size() - count);
    return true;
  }
  assert(mbuf_->nb_segs < max_pieces);
  Packet piece = pool.allocate(count);
  if (!piece) return false;
  last_mbuf().next = piece.release();
  ++mbuf_->nb_segs;
  mbuf_->pkt_len += count;
  return true;
}

void Packet::pad_to(std::size_t size) {
  // The frame moves into its headroom, since a heap buffer has no room at its end.
  const std::size_t length = this->size();
  const std::uint8_t* from = data();
  std::uint8_t* to = push(size - length);
  std::memmove(to, from, length);
  std::memset(to + length, 0, size - length);
}

Packet Packet::copy(PacketPool& pool) const {
  Packet result = pool.allocate(size());
  if (result) copy_to(result.data());
  return result;
}

Packet Packet::share(PacketPool& pool) const {
  if (is_one_piece() && size() <= worth_sharing) return copy(pool);
  // A first piece that has a tail behind it is all headers, so it is copied whole.
  const std::size_t copied = mbuf_->nb_segs > 1 ? mbuf_->data_len : private_size;
  Packet result = pool.copy_of(head().first(copied));
  Packet tail = pool.allocate(0);
  if (!result || !tail) return {};
  rte_pktmbuf_attach(tail.mbuf_, mbuf_->nb_segs > 1 ? mbuf_->next : mbuf_);
  if (mbuf_->nb_segs == 1) tail.pull(private_size);
  result.mbuf_->next = tail.release();
  result.mbuf_->nb_segs = 2;
  result.mbuf_->pkt_len = mbuf_->pkt_len;
  if (mbuf_->nb_segs < max_pieces) return result;
  Packet trailer = pool.copy_of(last_piece());
  if (!trailer) return {};
  result.mbuf_->next->next = trailer.release();
  result.mbuf_->nb_segs = max_pieces;
  return result;
}

}  // namespace weft
