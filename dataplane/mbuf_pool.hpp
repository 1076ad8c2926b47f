#pragma once

#include <array>
#include <atomic>
#include <vector>

#include "dataplane/eal.hpp"
#include "packet/pool.hpp"
#include "qos/profile.hpp"

struct rte_mempool;

namespace weft {

/// Packets for a live switch, in three sizes. Each size has enough mbufs to fill the whole buffer with the smallest
/// frames that use it, so the buffer's own thresholds always decide before the pool runs dry.
class MbufPool final : public PacketPool {
 public:
  /// The address space that the pools need. Without hugepages or DMA, only the mbufs that are used become resident.
  static Bytes memory_for(const QosPlan& plan);

  /// The EAL must be running. The mbufs last as long as the process.
  MbufPool(const QosPlan& plan, PacketReach reach);

  /// Gives new packets from larger pools, if a changed plan needs them. The old pools stay, for the frames and devices
  /// that have them. Workers may be running. Throws std::runtime_error if DPDK has no memory for it.
  void make_room_for(const QosPlan& plan);

  Packet allocate(std::size_t size) override;
  void compact(Packet& packet) override;

  /// The mempool that a driver should receive into, so that any frame within `mtu` is in one piece.
  rte_mempool* for_mtu(std::size_t mtu) const;

  // size() and in_use() count the old pools too, and are for the thread that calls make_room_for().
  std::size_t size() const;
  std::size_t in_use() const;
  /// How often allocate() has found the pool empty.
  std::uint64_t refusals() const { return refusals_.load(std::memory_order_relaxed); }

 private:
  rte_mempool* pool(std::size_t size_class) const { return pools_[size_class].load(std::memory_order_acquire); }

  std::array<std::atomic<rte_mempool*>, 3> pools_{};
  PacketReach reach_;
  std::vector<rte_mempool*> all_pools_;
  std::atomic<std::uint64_t> refusals_ = 0;
};

}  // namespace weft
