#pragma once

#include <rte_mempool.h>

#include "packet/packet.hpp"

namespace weft {

/// Whether taking `wanted` more mbufs of this packet's size would leave less than an eighth. The heap has no end.
inline bool is_scarce(const Packet& packet, std::size_t wanted) {
  const rte_mempool* pool = packet.mbuf()->pool;
  return pool != nullptr && rte_mempool_get_ops(pool->ops_index)->get_count(pool) < pool->size / 8 + wanted;
}

}  // namespace weft
