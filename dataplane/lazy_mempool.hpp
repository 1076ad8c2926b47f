#pragma once

#include <cstdint>
#include <string>

#include "dataplane/eal.hpp"

struct rte_mempool;  // NOLINT(readability-identifier-naming): DPDK's name

namespace weft {

/// Makes an mbuf pool that sets each mbuf up when it is first needed. DPDK's own writes to all of them at once, which
/// would keep a deep buffer resident in an idle switch. Not for DMA: its mbufs have only virtual addresses.
/// It lasts as long as the process.
rte_mempool* create_lazy_mbuf_pool(const std::string& name, unsigned count, unsigned cache_size, std::uint16_t room,
                                   PacketReach reach);

}  // namespace weft
