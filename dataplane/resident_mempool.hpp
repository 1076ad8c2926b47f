#pragma once

#include <cstdint>
#include <string>

#include "dataplane/eal.hpp"

struct rte_mempool;  // NOLINT(readability-identifier-naming): DPDK's name

namespace weft {

/// Makes an mbuf pool whose memory is all there from the start, as DMA needs. It lies in the EAL's memory, unless only
/// NICs must reach it and there are not enough hugepages. It then lies in ordinary pages, which vfio maps as one piece.
/// It lasts as long as the process. Throws std::runtime_error.
rte_mempool* create_resident_mbuf_pool(const std::string& name, unsigned count, unsigned cache_size, std::uint16_t room,
                                       PacketReach reach);

}  // namespace weft
