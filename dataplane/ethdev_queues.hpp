#pragma once

#include <rte_ethdev.h>

#include <optional>

#include "dataplane/device.hpp"
#include "dataplane/device_gate.hpp"
#include "dataplane/nic_control.hpp"
#include "dataplane/tx_backlog.hpp"
#include "packet/pool.hpp"

// The queues of a DPDK port. Each is used by one worker, and is set up while the port's gate is closed.
namespace weft {

class EthRxQueue final : public RxQueue {
 public:
  /// The queue's index is also its place at the gate.
  EthRxQueue(DeviceGate& gate, std::uint16_t index) : gate_{gate}, index_{index} {}

  /// Returns DPDK's status.
  int set_up(std::uint16_t port, rte_mempool* pool);
  void receive(Burst& burst, std::size_t max_frames) override;

 private:
  DeviceGate& gate_;
  std::uint16_t index_;
  std::uint16_t port_ = 0;
};

/// All that a port keeps for one transmit queue.
class alignas(RTE_CACHE_LINE_SIZE) EthTxQueue {
 public:
  /// `nic` is null for a software device. The references must outlive the queue.
  EthTxQueue(DeviceGate& gate, std::size_t place_at_gate, std::uint16_t index, const NicControl* nic, PacketPool& pool)
      : gate_{gate}, place_at_gate_{place_at_gate}, index_{index}, nic_{nic}, pool_{pool} {}

  /// `offloads` are those that the port was configured with. Returns DPDK's status.
  int set_up(std::uint16_t port, const rte_eth_dev_info& info, std::uint64_t offloads);
  /// As Device::transmit(). It counts the frames that it drops in `losses`.
  void transmit(Burst& burst, DropCounts& losses);

 private:
  int set_up_ring(std::uint16_t size, const rte_eth_txconf* settings);
  void join_pieces(Burst& burst, DropCounts& losses);
  void prepare_checksums(Burst& burst) const;
  bool at_most_wait(std::uint32_t descriptors) const;

  DeviceGate& gate_;
  std::size_t place_at_gate_;
  std::uint16_t index_;
  std::uint16_t port_ = 0;
  std::uint16_t ring_size_ = 0;
  bool sends_pieces_ = false;
  bool fills_checksums_ = false;
  const NicControl* nic_;
  PacketPool& pool_;
  std::optional<TxBacklog> backlog_;  // only where the driver tells what it has sent
};

}  // namespace weft
