#include "packet/zero_tails.hpp"

#include <algorithm>

namespace weft {
namespace {

/// An mbuf counts its references in 16 bits, and flooding may add more.
constexpr std::uint16_t max_sharers = 30'000;

}  // namespace

Packet ZeroTails::allocate(std::size_t size) {
  if (size <= Packet::private_size) return pool_.allocate(size);
  if (size >= by_size_.size()) by_size_.resize(size + 1);
  Packet& tail = by_size_[size];
  if (!tail || tail.mbuf()->refcnt >= max_sharers) {
    tail = pool_.allocate(size - Packet::private_size);
    std::ranges::fill(tail.head(), 0);
  }
  Packet packet = pool_.allocate(Packet::private_size);
  ++tail.mbuf()->refcnt;
  packet.mbuf()->next = tail.mbuf();
  packet.mbuf()->nb_segs = 2;
  packet.mbuf()->pkt_len = static_cast<std::uint32_t>(size);
  return packet;
}

}  // namespace weft
