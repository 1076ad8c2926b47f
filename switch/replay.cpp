#include "switch/replay.hpp"

#include <algorithm>

namespace weft {

Replay::Replay(SwitchPlan plan, PacketPool& pool, Senders senders, Output output)
    : pool_{pool},
      node_{std::move(plan), pool},
      senders_obey_{senders},
      output_{std::move(output)},
      scheduled_at_(node_.plan().layout.ports.size(), {never, never}) {
  for (const PortProfile& port : node_.plan().layout.qos.ports) senders_.emplace_back(port);
}

void Replay::add_input(PortId port, std::unique_ptr<FrameSource> source) {
  senders_[port].add_source(std::move(source));
  schedule(Actor::sender, port);
}

void Replay::run() {
  while (next_event() != never && (!events_.empty() || node_.next_deadline() != never || node_.has_held_frames()))
    step();
}

void Replay::run_until(Time end) {
  while (next_event() <= end) step();
  now_ = std::max(now_, end);
}

Time Replay::next_event() {
  node_.drain_woken([&](PortId port) { schedule(Actor::egress, port); });
  return std::min(
      {node_.next_timer(), node_.next_deadline(), events_.empty() ? never : std::get<Time>(*events_.begin())});
}

void Replay::step() {
  now_ = std::max(now_, next_event());
  if (node_.next_timer() <= now_) return node_.run_timers(now_);
  if (node_.next_deadline() <= now_) return node_.advance(now_);
  const auto [time, actor, port] = *events_.begin();
  if (actor == Actor::egress) {
    transmit(port);
  } else if (const std::optional<TimedFrame> frame = senders_[port].poll(now_)) {
    node_.receive(port, pool_.copy_of(frame->bytes), now_);
  }
  schedule(actor, port);
}

void Replay::transmit(PortId port) {
  Burst burst;
  node_.transmit(port, now_, burst);
  burst.drain([&](Packet packet) {
    scratch_.resize(packet.size());
    packet.copy_to(scratch_.data());
    output_(port, now_, scratch_);
    const auto& pause = header<PfcFrame>(scratch_.data());
    if (senders_obey_ == Senders::obey_pause && pause.ethernet.type == ether_type::mac_control &&
        pause.opcode == PfcFrame::pfc_opcode) {
      senders_[port].on_pause_frame(pause, now_);
      schedule(Actor::sender, port);
    }
  });
}

void Replay::schedule(Actor actor, PortId port) {
  Time& scheduled_at = scheduled_at_[port][static_cast<std::size_t>(actor)];
  events_.erase({scheduled_at, actor, port});
  scheduled_at = std::max(now_, actor == Actor::egress ? node_.next_deadline(port) : senders_[port].next_deadline());
  if (scheduled_at != never) events_.emplace(scheduled_at, actor, port);
}

}  // namespace weft
