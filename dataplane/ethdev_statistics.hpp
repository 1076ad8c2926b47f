#pragma once

#include <rte_ethdev.h>

#include "dataplane/device.hpp"

namespace weft {

/// Turns a DPDK port's own counters into the frames that it has lost since they were last read.
class EthStatistics {
 public:
  /// Software drivers count as transmit errors the frames that they give back, which weft sends again.
  explicit EthStatistics(bool counts_tx_errors) : counts_tx_errors_{counts_tx_errors} {}

  void reset(std::uint16_t port);
  void add_losses(std::uint16_t port, DeviceLosses& losses);

 private:
  std::uint64_t discarded_by_mac(std::uint16_t port);

  bool counts_tx_errors_;
  std::uint64_t mac_discards_ = 0;
  rte_eth_stats last_{};
};

}  // namespace weft
