#include "dataplane/ethdev_statistics.hpp"

#include <algorithm>

namespace weft {

void EthStatistics::reset(std::uint16_t port) {
  rte_eth_xstats_reset(port);
  last_ = {};
  mac_discards_ = 0;
}

void EthStatistics::add_losses(std::uint16_t port, DeviceLosses& losses) {
  rte_eth_stats now{};
  if (rte_eth_stats_get(port, &now) != 0) return;
  const auto rise = [](std::uint64_t count, std::uint64_t before) { return count - std::min(count, before); };
  now.imissed += discarded_by_mac(port);
  losses.overruns += rise(now.imissed, last_.imissed);
  losses.errors += rise(now.ierrors, last_.ierrors);
  if (counts_tx_errors_) losses.tx_errors += rise(now.oerrors, last_.oerrors);
  last_ = now;
}

/// The frames that overflowed the NIC's own port buffer. mlx5's imissed counts only those that found no descriptor.
std::uint64_t EthStatistics::discarded_by_mac(std::uint16_t port) {
  std::uint64_t counter = 0;
  std::uint64_t frames = 0;
  const bool is_read = rte_eth_xstats_get_id_by_name(port, "rx_phy_discard_packets", &counter) == 0 &&
                       rte_eth_xstats_get_by_id(port, &counter, &frames, 1) == 1;
  return is_read ? mac_discards_ = frames : mac_discards_;
}

}  // namespace weft
