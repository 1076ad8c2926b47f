#include "switch/live_hardware.hpp"

#include <net/if.h>

#include <algorithm>
#include <filesystem>
#include <random>

#include "config/numbering.hpp"
#include "config/switch_file.hpp"
#include "dataplane/devargs.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/kernel_device.hpp"
#include "dataplane/worker.hpp"
#include "os/interfaces.hpp"
#include "os/parallel_for.hpp"
#include "os/unix_socket.hpp"

namespace weft {
namespace {

using Kind = Attachment::Kind;

/// The EAL's memory for DPDK's own tables, and for each device's rings.
constexpr Bytes eal_memory = megabytes(16);
constexpr Bytes memory_for_queue = megabytes(1);
/// af_packet's receive rings are always resident, so the ports share this much.
constexpr Bytes all_rings_memory = megabytes(26);

PacketReach reach_for(const Attachment& attachment) {
  const Kind kind = attachment.kind;
  if (kind == Kind::pci) return PacketReach::nic;
  if (kind == Kind::dpdk) return PacketReach::device;
  return kind == Kind::virtio || attachment.has_option("zero-copy=yes") ? PacketReach::back_end : PacketReach::process;
}

/// Calls `action(PortId, const PortConfig&)` unless the port is vacant, and puts its place in front of its error.
void for_port(const SwitchConfig& config, std::size_t id, const auto& action) {
  const PortConfig& port = config.ports[id];
  try {
    if (!port.is_vacant()) action(static_cast<PortId>(id), port);
  } catch (const InputError& error) {
    port.attach_origin.fail(error.what());
  }
}

void for_each_port(const SwitchConfig& config, const auto& action) {
  for (std::size_t id = 0; id < config.ports.size(); ++id) for_port(config, id, action);
}

bool is_of_kernel(const Attachment& attachment) {
  return attachment.kind == Kind::af_packet || attachment.kind == Kind::tap;
}

/// Opens the af_packet and tap ports that have no device yet.
void open_kernel_devices(const SwitchConfig& config, Devices& devices) {
  std::vector<PortId> packet_ports;
  for_each_port(config, [&](PortId id, const PortConfig& port) {
    if (devices[id]) return;
    // Making a tap does not wait, and their indexes then follow the file's order.
    if (port.attach->kind == Kind::tap) devices[id] = open_tap(*port.attach, port.mtu);
    if (port.attach->kind == Kind::af_packet) packet_ports.push_back(id);
  });
  const auto is_af_packet = [](const PortConfig& any) { return any.attach && any.attach->kind == Kind::af_packet; };
  const std::int64_t rings = std::ranges::count_if(config.ports, is_af_packet);
  parallel_for(packet_ports.size(), [&](std::size_t index) {
    for_port(config, packet_ports[index], [&](PortId id, const PortConfig& port) {
      devices[id] = open_af_packet(*port.attach, all_rings_memory / rings);
    });
  });
}

void claim_socket_of(const Attachment& attachment) {
  if (attachment.has_socket()) check_socket_path(attachment.target);
  if (attachment.serves_socket()) claim_socket_path(attachment.target);
}

InputError needs_reopening(const Attachment& attachment) {
  return InputError{quote(to_text(attachment)) +
                    " is open, and would have to be opened again for this; remove the port in one change, and add it "
                    "in the next"};
}

void require_attachment(const PortConfig& port) {
  if (!port.attach && !port.is_vacant())
    port.origin.fail("a live port needs a device; add one, like attach: \"af_packet:eth1\"");
}

}  // namespace

OpenDevices::~OpenDevices() {
  // DPDK closes its own devices one at a time in any case, and quickly.
  std::erase_if(*this, [](const std::shared_ptr<Device>& device) {
    return device.use_count() > 1 || dynamic_cast<KernelDevice*>(device.get()) == nullptr;
  });
  parallel_for(size(), [this](std::size_t index) { (*this)[index].reset(); });
}

std::optional<std::string> missing_device(const PortConfig& port) {
  require_attachment(port);
  const auto& [kind, target, options, representor] = *port.attach;
  std::error_code ignored;
  if (kind == Kind::af_packet && if_nametoindex(target.c_str()) == 0) {
    const std::vector<std::string> names = interface_names();
    return "there is no interface " + quote(target) + (names.empty() ? "" : " (" + suggest(target, names) + ")");
  }
  if (kind == Kind::pci && !std::filesystem::exists("/sys/bus/pci/devices/" + target, ignored)) {
    return "there is no PCI device " + target + " (lspci -D lists them)";
  }
  if (kind == Kind::virtio && !port.attach->serves_socket() && !connect_stream(target).is_open()) {
    return "nothing serves a vhost-user socket at " + quote(target);
  }
  return std::nullopt;
}

LiveHardware::LiveHardware(const SwitchConfig& config, const ConfigSource& source, std::size_t workers,
                           Eal::Options eal, Doorbell& link_changed)
    : link_changed_{link_changed}, devices_(config.ports.size()) {
  std::vector<Attachment> attachments;
  for_each_port(config, [&](PortId /*id*/, const PortConfig& port) {
    const Attachment& attachment = attachments.emplace_back(*port.attach);
    claim_socket_of(attachment);
    if (attachment.kind == Kind::pci) pci_devices_.insert(attachment.target);
    reach_ = reach_for_both(reach_, reach_for(attachment));
  });
  open_kernel_devices(config, devices_);

  // A document is read a second time only for NICs, since a large one takes long.
  plan_ = first_plan(config, workers);
  const bool has_nics = !pci_devices_.empty() || !speed_changes().empty();
  const auto plan_again = [&] {
    try {
      plan_ = first_plan(has_nics ? read(source) : config, workers);
    } catch (const InputError&) {
      // The file may be too small only for its links' speeds. The switch then starts, and reports that it cannot
      // follow.
      plan_ = first_plan(config, workers);
    }
  };
  // DPDK's devices can only lower their MTUs and queues from what this plan assumes. A NIC may be faster, and the pool
  // then takes more memory as it is made.
  if (has_nics) plan_again();
  eal.packet_memory = MbufPool::memory_for(plan_.layout.qos);
  eal.own_memory = eal_memory;
  for (const PortConfig& port : config.ports)
    eal.own_memory += static_cast<std::int64_t>(port.rx_queues) * memory_for_queue;
  eal.pci_devices = pci_devargs(attachments);
  eal.reach = reach_;
  eal_.emplace(eal);
  for_each_port(config, [&](PortId id, const PortConfig& port) {
    if (!devices_[id]) devices_[id] = open_with_dpdk(port);
  });

  // A NIC that has not started gives its highest speed, so the pool will do for any link.
  plan_again();
  pool_.emplace(plan_.layout.qos, reach_);
  for_each_port(config, [&](PortId id, const PortConfig& /*port*/) {
    const PortProfile& port = plan_.layout.qos.ports[id];
    devices_[id]->start(*pool_, port.mtu, port.rx_queues(), workers);
  });
  if (!has_nics) return;
  // Only a NIC that has started can tell its link's speed, and what it does with pause frames.
  plan_again();
  pool_->make_room_for(plan_.layout.qos);
}

SwitchConfig LiveHardware::read(const ConfigSource& source) const {
  return read_switch_config(source.document, source.folder, [this](const Attachment& attachment) {
    const std::optional<PortId> holder = holder_of(attachment);
    if (holder && devices_[*holder]) return devices_[*holder]->link_speed();
    // A pool that must lie in the EAL's own memory is sized before its NICs can be asked.
    return attachment.kind == Kind::pci && reach_ == PacketReach::device ? std::optional{gbps(100)} : std::nullopt;
  });
}

LiveHardware::SpeedChanges LiveHardware::speed_changes() const {
  SpeedChanges changes;
  for (std::size_t id = 0; id < devices_.size(); ++id) {
    const std::optional<Rate> speed = devices_[id] ? devices_[id]->link_speed() : std::nullopt;
    if (speed != plan_.layout.qos.ports[id].link_speed) changes.emplace_back(static_cast<PortId>(id), speed);
  }
  return changes;
}

std::shared_ptr<Device> LiveHardware::open_with_dpdk(const PortConfig& port) {
  const Attachment& attachment = *port.attach;
  if (attachment.kind == Kind::vhost) return open_vhost(attachment, port.rx_queues, link_changed_);
  return open_ethdev(attachment, drivers_opened_++, port.mtu.value_or(default_mtu), port.rx_queues);
}

SwitchPlan LiveHardware::first_plan(const SwitchConfig& config, std::size_t workers) const {
  Deployment deployment{.shards = workers,
                        .slack = live_slack,
                        .incarnation = std::random_device{}(),
                        .operated = true,
                        .may_gain_ports = true};
  for (const auto& device : devices_) deployment.devices.push_back(device ? device->facts() : DeviceFacts{});
  return plan_switch(config, deployment);
}

/// The running port that has this device, whatever its name.
std::optional<PortId> LiveHardware::holder_of(const Attachment& attachment) const {
  const std::vector<PortConfig>& running = plan_.config.ports;
  const auto same = std::ranges::find(running, std::optional{attachment}, &PortConfig::attach);
  return same != running.end() ? std::optional{static_cast<PortId>(same - running.begin())} : std::nullopt;
}

void LiveHardware::check_new(const PortConfig& port) const {
  const Attachment& wanted = *port.attach;
  // Several packet sockets can share an interface, and several memif ports a socket.
  const bool can_share = wanted.kind == Kind::af_packet || wanted.kind == Kind::memif;
  for (const PortConfig& other : plan_.config.ports) {
    if (other.attach && other.attach->target == wanted.target && other.attach->representor == wanted.representor &&
        (!can_share || other.attach->kind != wanted.kind))
      throw needs_reopening(*other.attach);
  }
  if (const std::optional<std::string> missing = missing_device(port)) throw InputError{*missing};
  if (wanted.kind == Kind::pci && !pci_devices_.contains(wanted.target))
    throw InputError{"DPDK is given its PCI devices when it starts, and this is a new one; restart weft"};
  if (reach_for_both(reach_, reach_for(wanted)) != reach_ && !Eal::has_hugepages())
    throw InputError{
        "without hugepages, the switch's packets lie where this kind of port cannot read them; restart weft"};
}

/// The plan that a change leads to. `devices` has those of its new devices that are open.
SwitchPlan LiveHardware::plan_with(SwitchConfig config, const Devices& devices) const {
  std::vector<DeviceFacts> facts(config.ports.size());
  for_each_port(config, [&](PortId id, const PortConfig& port) {
    const std::optional<PortId> holder = holder_of(*port.attach);
    if (holder) facts[id] = plan_.deployment.devices[*holder];
    // An interface's MTU may have been raised for this change, and a NIC may have started since it was asked.
    const Kind kind = port.attach->kind;
    const bool asks_again = holder && (kind == Kind::af_packet || kind == Kind::pci) && !missing_device(port);
    if (asks_again || (!holder && devices[id])) facts[id] = (holder ? devices_[*holder] : devices[id])->facts();
  });
  SwitchPlan plan = plan_change(std::move(config), plan_, std::move(facts));
  for_each_port(plan.config, [&](PortId id, const PortConfig& port) {
    const std::optional<PortId> holder = holder_of(*port.attach);
    if (!holder) return;
    const PortConfig& was = plan_.config.ports[*holder];
    if (port.rx_queues != was.rx_queues ||
        plan.layout.qos.ports[id].rx_queues() != plan_.layout.qos.ports[*holder].rx_queues() ||
        (port.attach->is_dpdk_driver() && port.mtu != was.mtu))
      throw needs_reopening(*port.attach);
  });
  return plan;
}

SwitchPlan LiveHardware::preview(SwitchConfig config) const {
  keep_numbers(config, plan_.config);
  std::ranges::for_each(config.ports, require_attachment);
  for_each_port(config, [&](PortId /*id*/, const PortConfig& port) {
    if (!holder_of(*port.attach)) check_new(port);
  });
  const Devices none(config.ports.size());
  return plan_with(std::move(config), none);
}

LiveHardware::Change LiveHardware::prepare(SwitchConfig config) {
  keep_numbers(config, plan_.config);
  std::ranges::for_each(config.ports, require_attachment);
  Change change{{}, OpenDevices{config.ports.size()}};
  for_each_port(config, [&](PortId id, const PortConfig& port) {
    if (const std::optional<PortId> holder = holder_of(*port.attach)) {
      change.devices[id] = devices_[*holder];
      return;
    }
    check_new(port);
    const auto shares_socket = [&](const PortConfig& any) {
      return any.attach && any.attach->target == port.attach->target;
    };
    if (std::ranges::none_of(plan_.config.ports, shares_socket) &&
        std::ranges::none_of(std::span{config.ports}.first(id), shares_socket))
      claim_socket_of(*port.attach);
    if (!is_of_kernel(*port.attach)) change.devices[id] = open_with_dpdk(port);
  });
  open_kernel_devices(config, change.devices);
  change.plan = plan_with(std::move(config), change.devices);
  try {
    pool_->make_room_for(change.plan.layout.qos);
  } catch (const std::runtime_error& error) {
    throw InputError{"a buffer of " + to_text(change.plan.layout.qos.buffer) +
                     " needs more memory than DPDK was started with (" + error.what() +
                     "); restart weft, and leave room with --eal='-m MEGABYTES'"};
  }
  for_each_port(change.plan.config, [&](PortId id, const PortConfig& port) {
    const PortProfile& profile = change.plan.layout.qos.ports[id];
    if (!holder_of(*port.attach))
      change.devices[id]->start(*pool_, profile.mtu, profile.rx_queues(), change.plan.layout.qos.shards);
  });
  return change;
}

void LiveHardware::exchange_devices(Devices& devices) {
  devices_.swap(devices);
  for (std::size_t id = 0; id < devices_.size(); ++id) {
    if (devices_[id]) devices_[id]->refit(*pool_, plan_.layout.qos.ports[id].mtu);
  }
}

}  // namespace weft
