#pragma once

#include <rte_mempool.h>

#include "packet/packet.hpp"

namespace weft {

/// Whether over half of the mbufs of this packet's size are taken. The heap's never are.
inline bool is_scarce(const Packet& packet) {
  const rte_mempool* pool = packet.mbuf()->pool;
  return pool != nullptr && rte_mempool_get_ops(pool->ops_index)->get_count(pool) < pool->size / 2;
}

}  // namespace weft
