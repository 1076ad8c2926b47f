#pragma once

#include <atomic>
#include <cstdint>

#include "packet/pool.hpp"

namespace weft {

/// Packets for the virtual clock. It needs no EAL, and each buffer ends where its frame does, so that
/// AddressSanitizer sees an overrun. It must outlive its packets.
class HeapPool final : public PacketPool {
 public:
  Packet allocate(std::size_t size) override;
  void compact(Packet& /*packet*/) override {}

  /// Buffers that have not come back.
  std::int64_t outstanding() const { return outstanding_.load(std::memory_order_relaxed); }

  /// Takes back an mbuf that no packet refers to any more.
  static void recycle(rte_mbuf* mbuf) noexcept;

 private:
  std::atomic<std::int64_t> outstanding_ = 0;
};

}  // namespace weft
