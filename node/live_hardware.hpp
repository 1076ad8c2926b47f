#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "control/config/plan.hpp"
#include "dataplane/device.hpp"
#include "dataplane/doorbell.hpp"
#include "dataplane/eal.hpp"
#include "dataplane/mbuf_pool.hpp"

namespace weft {

/// What keeps a port from being opened yet, if anything does: an interface, device or socket that is not there.
/// Throws InputError for a port that could never be.
std::optional<std::string> missing_device(const PortConfig& port);

/// All that a live switch takes from its machine, opened in the one order that works: the kernel's devices give their
/// MTUs, those size the buffer, that sizes the EAL's memory, and only then can DPDK's devices be asked.
class LiveHardware {
 public:
  /// `link_changed` is rung by devices that notice it themselves.
  LiveHardware(const SwitchConfig& config, std::size_t workers, Eal::Options eal, Doorbell& link_changed);

  const SwitchPlan& plan() const { return plan_; }
  MbufPool& pool() { return *pool_; }
  const std::vector<std::unique_ptr<Device>>& devices() const { return devices_; }

 private:
  SwitchPlan plan_with_facts(const SwitchConfig& config, std::size_t workers) const;

  std::optional<Eal> eal_;
  std::optional<MbufPool> pool_;
  std::vector<std::unique_ptr<Device>> devices_;
  SwitchPlan plan_;
};

}  // namespace weft
