#include "node/live_hardware.hpp"

#include <net/if.h>

#include <algorithm>
#include <random>

#include "dataplane/devargs.hpp"
#include "dataplane/devices.hpp"
#include "dataplane/worker.hpp"
#include "node/sockets.hpp"

namespace weft {
namespace {

using Kind = Attachment::Kind;

/// For DPDK's own tables, and each device's rings.
constexpr Bytes eal_memory = megabytes(16);
constexpr Bytes memory_for_queue = megabytes(1);
/// af_packet's receive rings are always resident, so the ports share this much.
constexpr Bytes all_rings_memory = megabytes(26);

std::vector<std::string> interface_names() {
  std::vector<std::string> names;
  const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> list{if_nameindex(), if_freenameindex};
  for (const auto* entry = list.get(); entry != nullptr && entry->if_name != nullptr; ++entry) {
    if (entry->if_name != std::string_view{"lo"}) names.emplace_back(entry->if_name);
  }
  return names;
}

PacketReach reach_for(const Attachment& attachment) {
  const Kind kind = attachment.kind;
  if (kind == Kind::pci || kind == Kind::dpdk) return PacketReach::device;
  return kind == Kind::virtio || attachment.has_option("zero-copy=yes") ? PacketReach::back_end : PacketReach::process;
}

/// Calls `action(PortId, const Attachment&)` for each port, and puts the port's place in front of its error.
template <typename Action>
void for_each_port(const SwitchConfig& config, Action action) {
  for (std::size_t id = 0; id < config.ports.size(); ++id) {
    const PortConfig& port = config.ports[id];
    try {
      action(static_cast<PortId>(id), *port.attach);
    } catch (const InputError& error) {
      port.attach_origin.fail(error.what());
    }
  }
}

}  // namespace

std::optional<std::string> missing_device(const PortConfig& port) {
  if (!port.attach) port.origin.fail("a live port needs a device; add one, like attach: \"af_packet:eth1\"");
  const auto& [kind, target, options, representor] = *port.attach;
  std::error_code ignored;
  if (kind == Kind::af_packet && if_nametoindex(target.c_str()) == 0) {
    const std::vector<std::string> names = interface_names();
    return "there is no interface " + quote(target) + (names.empty() ? "" : " (" + suggest(target, names) + ")");
  }
  if (kind == Kind::pci && !std::filesystem::exists("/sys/bus/pci/devices/" + target, ignored)) {
    return "there is no PCI device " + target + " (lspci -D lists them)";
  }
  if (kind == Kind::virtio && !port.attach->serves_socket() && connect_to(target).get() < 0) {
    return "nothing serves a vhost-user socket at " + quote(target);
  }
  return std::nullopt;
}

LiveHardware::LiveHardware(const SwitchConfig& config, std::size_t workers, Eal::Options eal, Doorbell& link_changed)
    : devices_(config.ports.size()) {
  const auto is_af_packet = [](const PortConfig& port) { return port.attach->kind == Kind::af_packet; };
  const Bytes ring_memory =
      all_rings_memory / std::max<std::int64_t>(1, std::ranges::count_if(config.ports, is_af_packet));
  std::vector<Attachment> attachments;
  for_each_port(config, [&](PortId id, const Attachment& attachment) {
    attachments.push_back(attachment);
    if (attachment.has_socket()) check_socket_path(attachment.target);
    if (attachment.serves_socket()) claim_socket_path(attachment.target);
    if (attachment.kind == Kind::af_packet) devices_[id] = open_af_packet(attachment, ring_memory);
    if (attachment.kind == Kind::tap) devices_[id] = open_tap(attachment, config.ports[id].mtu);
    if (attachment.kind == Kind::vhost) devices_[id] = open_vhost(attachment, config.ports[id].rx_queues, link_changed);
  });

  // DPDK's devices can only lower their MTUs and queues from what this first plan assumes, so its memory is enough.
  eal.packet_memory = MbufPool::memory_for(plan_with_facts(config, workers).layout.qos);
  eal.own_memory = eal_memory;
  for (const PortConfig& port : config.ports)
    eal.own_memory += static_cast<std::int64_t>(port.rx_queues) * memory_for_queue;
  eal.pci_devices = pci_devargs(attachments);
  for (const Attachment& attachment : attachments) eal.reach = std::max(eal.reach, reach_for(attachment));
  eal_.emplace(eal);
  for_each_port(config, [&](PortId id, const Attachment& attachment) {
    const PortConfig& port = config.ports[id];
    if (!devices_[id]) devices_[id] = open_ethdev(attachment, id, port.mtu.value_or(default_mtu), port.rx_queues);
  });

  plan_ = plan_with_facts(config, workers);
  pool_.emplace(plan_.layout.qos, eal.reach);
  for_each_port(config, [&](PortId id, const Attachment& /*attachment*/) {
    const PortProfile& port = plan_.layout.qos.ports[id];
    devices_[id]->start(*pool_, port.mtu, port.rx_queues());
  });
}

SwitchPlan LiveHardware::plan_with_facts(const SwitchConfig& config, std::size_t workers) const {
  Deployment deployment{.shards = workers, .slack = live_slack, .incarnation = std::random_device{}()};
  for (const auto& device : devices_) deployment.devices.push_back(device ? device->facts() : DeviceFacts{});
  return plan_switch(config, deployment);
}

}  // namespace weft
