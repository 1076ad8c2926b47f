#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "config/plan.hpp"
#include "dataplane/device.hpp"
#include "dataplane/eal.hpp"
#include "dataplane/mbuf_pool.hpp"
#include "mgmt/history/config_manager.hpp"
#include "os/doorbell.hpp"

namespace weft {

/// What keeps a port from being opened yet, if anything does: an interface, device or socket that is not there.
/// Throws InputError for a port that could never be.
std::optional<std::string> missing_device(const PortConfig& port);

/// Devices that are closed in parallel when this is destroyed, except those that something else still holds.
struct OpenDevices : Devices {
  explicit OpenDevices(std::size_t ports) : Devices(ports) {}
  OpenDevices(OpenDevices&&) = default;
  ~OpenDevices();
};

/// All that a live switch takes from its machine, opened in the one order that works: the kernel's devices give their
/// MTUs, those size the buffer, that sizes the EAL's memory, and only then can DPDK's devices be asked.
class LiveHardware {
 public:
  /// `config` is what `source` says. `link_changed` is rung by devices that notice it themselves.
  LiveHardware(const SwitchConfig& config, const ConfigSource& source, std::size_t workers, Eal::Options eal,
               Doorbell& link_changed);

  /// Reads a configuration for the speeds that the open NICs' links have now. Throws InputError.
  SwitchConfig read(const ConfigSource& source) const;
  /// The ports whose links have another speed than the plan was made for, with the speeds that they have.
  using SpeedChanges = std::vector<std::pair<PortId, std::optional<Rate>>>;
  SpeedChanges speed_changes() const;

  /// The plan and the open devices that a change needs. Destroying it closes the devices that it opened.
  struct Change {
    SwitchPlan plan;
    OpenDevices devices;
  };

  /// preview() gives what a change would come to, without opening anything. It and prepare() throw InputError.
  SwitchPlan preview(SwitchConfig config) const;
  Change prepare(SwitchConfig config);
  /// Swaps in new devices, and leaves the old ones in `devices`. The plan must have been replaced, and no worker may be
  /// running.
  void exchange_devices(Devices& devices);

  SwitchPlan& plan() { return plan_; }
  MbufPool& pool() { return *pool_; }
  const Devices& devices() const { return devices_; }

 private:
  SwitchPlan first_plan(const SwitchConfig& config, std::size_t workers) const;
  std::optional<PortId> holder_of(const Attachment& attachment) const;
  void check_new(const PortConfig& port) const;
  SwitchPlan plan_with(SwitchConfig config, const Devices& devices) const;
  std::shared_ptr<Device> open_with_dpdk(const PortConfig& port);

  Doorbell& link_changed_;
  PacketReach reach_ = PacketReach::process;
  std::set<std::string> pci_devices_;  // the PCI addresses that the EAL was given
  PortId drivers_opened_ = 0;
  std::optional<Eal> eal_;
  std::optional<MbufPool> pool_;
  OpenDevices devices_;
  SwitchPlan plan_;
};

}  // namespace weft
