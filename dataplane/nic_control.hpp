#pragma once

#include <rte_ethdev.h>

#include <atomic>
#include <optional>
#include <string>

#include "base/units.hpp"
#include "dataplane/nic_drivers.hpp"

namespace weft {

/// What a PCI NIC needs beyond any other DPDK port: its MTU, its filters and its pause frames set up, and its link's
/// speed followed.
class NicControl {
 public:
  /// `name` is for warnings.
  NicControl(std::uint16_t port, const rte_eth_dev_info& info, std::string name);

  const NicDriver& driver() const { return driver_; }
  /// Fills in what becomes of pause frames. Until after_start(), that is what the driver should be able to do.
  void note_pauses(DeviceFacts& facts) const;

  /// Call it once the queues are set up. Intel's drivers refuse an MTU after the start.
  void before_start(std::size_t mtu);
  /// A start resets the NIC's filters and flow control, so they are set afterwards.
  void after_start();

  void on_link_up(const rte_eth_link& link);
  /// As Device::link_speed(). Any thread may ask.
  std::optional<Rate> link_speed() const;
  /// The most that should wait in a transmit ring at that speed. Any thread may ask.
  Bytes max_tx_backlog() const { return max_tx_backlog_.load(std::memory_order_relaxed); }

 private:
  void open_filters();
  bool pass_pauses_on();
  void set_speed(std::uint32_t megabits);

  std::uint16_t port_;
  std::string name_;
  NicDriver driver_;
  bool passes_pauses_on_;
  std::atomic<std::uint32_t> megabits_ = RTE_ETH_SPEED_NUM_NONE;
  std::atomic<Bytes> max_tx_backlog_;
};

}  // namespace weft
