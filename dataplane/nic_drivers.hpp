#pragma once

#include <cstdint>
#include <string_view>

#include "config/attachment.hpp"

// What weft needs to know of DPDK's PCI drivers, and cannot ask them. It comes from their source, at 22.11.
namespace weft {

/// What a driver's rte_eth_tx_descriptor_status() means by its offset.
enum class TxStatus : std::uint8_t {
  unusable,
  by_position,  // the descriptor that far past the ring's tail. Only one that asked for a report is ever done
  by_count,     // done if at most that many descriptors wait. The NIC reports once in 32
};

struct NicDriver {
  bool has_wire = true;                  // a hypervisor's device has none, whatever speed it claims
  bool is_representor = false;           // it gives the speed of one uplink, which is not its own
  bool can_pass_pauses_on = false;       // by mac_ctrl_frame_fwd, which most drivers accept and ignore
  PausesIn pauses_in = PausesIn::taken;  // unless they are passed on
  PausesOut pauses_out = PausesOut::unknown;
  TxStatus tx_status = TxStatus::unusable;
  bool has_one_tx_queue = false;  // whatever it declares
};

NicDriver nic_driver_named(std::string_view name);

}  // namespace weft
