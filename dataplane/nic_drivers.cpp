#include "dataplane/nic_drivers.hpp"

#include <array>
#include <utility>

namespace weft {

NicDriver nic_driver_named(std::string_view name) {
  constexpr NicDriver paravirtual{.has_wire = false, .pauses_in = PausesIn::passed_on, .pauses_out = PausesOut::sent};
  constexpr NicDriver intel{
      .can_pass_pauses_on = true, .pauses_out = PausesOut::sent, .tx_status = TxStatus::by_position};
  // A physical function drops its virtual functions' pause frames.
  constexpr NicDriver intel_vf{.pauses_out = PausesOut::dropped, .tx_status = TxStatus::by_position};
  constexpr NicDriver mlx5{.tx_status = TxStatus::by_count};
  constexpr auto drivers = std::to_array<std::pair<std::string_view, NicDriver>>({
      {"net_virtio", paravirtual},
      {"net_vmxnet3", paravirtual},
      // Its two queues share one context for checksums.
      {"net_e1000_em",
       {.can_pass_pauses_on = true,
        .pauses_out = PausesOut::sent,
        .tx_status = TxStatus::by_position,
        .has_one_tx_queue = true}},
      {"net_e1000_igb", intel},
      {"net_igc", intel},
      {"net_ixgbe", intel},
      // The driver adds a filter that drops every pause frame from software.
      {"net_i40e", {.can_pass_pauses_on = true, .pauses_out = PausesOut::dropped, .tx_status = TxStatus::by_position}},
      {"net_ice", {.pauses_in = PausesIn::ignored, .tx_status = TxStatus::by_position}},
      {"net_iavf", intel_vf},
      {"net_ixgbe_vf", intel_vf},
      {"mlx5_pci", mlx5},
      {"mlx5_auxiliary", mlx5},
  });
  for (const auto& [known, driver] : drivers) {
    if (known == name) return driver;
  }
  return {};
}

}  // namespace weft
