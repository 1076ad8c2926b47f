#include "switch/virtual_switch.hpp"

#include <algorithm>
#include <cassert>

#include "base/prefetch.hpp"
#include "net/flow_hash.hpp"

namespace weft {
namespace {

std::unique_ptr<Layout> own_layout_for(const SwitchPlan& plan) {
  if (!plan.deployment.operated) return {};
  auto layout = std::make_unique<Layout>();
  layout->become(plan.layout);
  return layout;
}

}  // namespace

VirtualSwitch::VirtualSwitch(SwitchPlan plan, PacketPool& pool, Time start, bgp::Network* network)
    : plan_{std::move(plan)},
      own_layout_{own_layout_for(plan_)},
      layout_{own_layout_ ? *own_layout_ : plan_.layout},
      exchange_{layout_.qos},
      controller_{plan_, pool, mailbox_, network} {
  for (std::size_t id = 0; id < layout_.qos.shards; ++id) {
    shards_.push_back(std::make_unique<Shard>(layout_, static_cast<ShardId>(id), exchange_, pool, mailbox_));
  }
  settle(start);
}

/// Delivers events and updates until none is left.
[[gnu::noinline]] void VirtualSwitch::deliver_messages(Time now) {
  while (!mailbox_.is_controller_lent && !mailbox_.empty()) {
    if (!mailbox_.events.empty()) {
      for (const Event& event : std::exchange(mailbox_.events, {})) controller_.on_event(event, now);
      controller_.advance(now);
    }
    for (auto& [shard, update] : std::exchange(mailbox_.updates, {})) shards_[shard]->apply(update, now);
  }
  // A quiet round may still have published a change in the pool's use, so it takes two.
  for (int quiet_rounds = 0; shards_.size() > 1 && quiet_rounds < 2;) {
    std::uint64_t work = 0;
    for (const auto& shard : shards_) work |= shard->traffic().exchange(now);
    quiet_rounds = work == 0 ? quiet_rounds + 1 : 0;
  }
}

[[gnu::flatten]] void VirtualSwitch::receive(PortId port, Packet packet, Time now) {
  Burst burst;
  burst.push(std::move(packet));
  receive(port, burst, now);
}

void VirtualSwitch::receive(PortId port, Burst& burst, Time now) {
  if (shards_.size() == 1) {
    shards_.front()->receive(port, burst, now);
  } else {
    spread(port, burst, now);
  }
  settle(now);
}

/// Spreads a burst over the port's receive queues, as a device's RSS would.
[[gnu::noinline]] void VirtualSwitch::spread(PortId port, Burst& burst, Time now) {
  const PortProfile& profile = layout_.qos.ports[port];
  std::vector<Burst> queues(profile.rx_queues());
  burst.drain([&](Packet packet) {
    const ByteSpan head = packet.head();
    const std::uint64_t hash = head.size() < ethernet_size ? 0 : flow_hash(head, IpView::in_frame(head));
    queues[pick(mix(hash, 0), queues.size())].push(std::move(packet));
  });
  for (std::size_t queue = 0; queue < queues.size(); ++queue) {
    if (!queues[queue].empty()) shards_[profile.reader_of(queue)]->receive(port, queues[queue], now);
  }
}

void VirtualSwitch::transmit(PortId port, Time now, Burst& out) {
  for (const auto& shard : shards_) shard->transmit(port, now, out);
  settle(now);
}

void VirtualSwitch::advance(Time now) {
  for (const auto& shard : shards_) {
    if (shard->next_deadline() <= now) shard->advance(now);
  }
  settle(now);
}

void VirtualSwitch::prefetch(PrioritySet priorities) const {
  for (const Interface& interface : layout_.interfaces) prefetch_all(interface.mac, interface.mtu, interface.port);
  shards_.front()->prefetch_tables();
  for (std::size_t index = 0; index < layout_.ports.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    prefetch_all(layout_.ports[port].untagged);
    owner_of(port).traffic().prefetch(port, priorities);
  }
}

void VirtualSwitch::run_timers(Time now) {
  for (const auto& shard : shards_) shard->punt_path().expire_held(now);
  controller_.advance(now);
  settle(now);
}

Time VirtualSwitch::next_timer() const {
  Time next = controller_.next_deadline();
  for (const auto& shard : shards_) next = std::min(next, shard->punt_path().held_deadline());
  return next;
}

bool VirtualSwitch::has_held_frames() const {
  return std::ranges::any_of(shards_, [](const auto& shard) { return shard->punt_path().held_deadline() != never; });
}

void VirtualSwitch::reconfigure(SwitchPlan next, Time now) {
  controller_.reconfigure(std::move(next), now);
  VirtualMailbox::Updates updates = std::exchange(mailbox_.updates, {});
  take_changes(updates, now);
}

Controller& VirtualSwitch::lend_controller() {
  assert(own_layout_ && mailbox_.withheld.empty());
  mailbox_.is_controller_lent = true;
  return controller_;
}

void VirtualSwitch::take_back_controller(Time now) {
  mailbox_.is_controller_lent = false;
  take_changes(mailbox_.withheld, now);
}

void VirtualSwitch::take_changes(VirtualMailbox::Updates& updates, Time now) {
  if (std::ranges::any_of(updates, [](const auto& sent) { return std::holds_alternative<Replan>(sent.second); })) {
    if (own_layout_) own_layout_->become(plan_.layout);
    exchange_.reconfigure(layout_.qos);
  }
  for (auto& [shard, update] : updates) shards_[shard]->apply(update, now);
  settle(now);
}

void VirtualSwitch::set_taps(ShardId shard, Taps taps, Time now) {
  mailbox_.send(shard, std::move(taps));
  settle(now);
}

void VirtualSwitch::set_link(PortId port, bool up, Time now) {
  controller_.on_links(std::array{LinkChange{port, up}}, now);
  settle(now);
}

void VirtualSwitch::install_routes(NextHops routes, Time now) {
  controller_.install_routes(std::move(routes), now);
  settle(now);
}

void VirtualSwitch::inject(PortId port, Packet packet, Priority priority, Time now) {
  mailbox_.send(layout_.qos.ports[port].shard, Inject{.packet = std::move(packet), .port = port, .priority = priority});
  settle(now);
}

SwitchReport VirtualSwitch::report(Time now, ReportExtras extras) {
  std::vector<std::shared_ptr<ShardReport>> reports;
  for (const auto& shard : shards_) {
    Update collect = Collect{reports.emplace_back(std::make_shared<ShardReport>(layout_, extras))};
    shard->apply(collect, now);
  }
  return {controller_, reports};
}

}  // namespace weft
