// How the buffer and the queues take a changed plan while they hold frames.

#include "qos/traffic_manager.hpp"

namespace weft {

void TrafficManager::reconfigure(const QosPlan& before, Time now) {
  assert(plan_.ports.size() <= counters_.capacity());
  counters_.resize(plan_.ports.size());
  woken_.grow(plan_.ports.size());
  journal_.reconfigure();
  buffer_.reconfigure(counters_);
  add_ports();
  for (std::size_t index = 0; index < before.ports.size(); ++index) {
    const auto id = static_cast<PortId>(index);
    if (before.ports[id].vacant && !plan_.ports[id].vacant) {
      former_.add(std::exchange(counters_[id], {}));
      journal_.forget(id);
    }
    if (!owns(id)) continue;
    ports_[id]->reconfigure(plan_, before.ports[id], now);
    woken_.add(id);
  }
}

void SharedBuffer::reconfigure(std::span<PortCounters> counters) {
  counters_ = counters;
  make_room();
  shared_use_ = {};
  for (std::size_t port = 0; port < groups_.size(); ++port) {
    for (const Priority priority : PrioritySet::all())
      shared_use_ += shared_part(groups_[port][priority].use, plan_.ports[port].priorities[priority]);
  }
  min_free_ = free();
  for (std::size_t index = 0; index < groups_.size(); ++index) {
    const auto port = static_cast<PortId>(index);
    for (const Priority priority : pauses_[port].full - plan_.ports[port].lossless) {
      pauses_[port].full.remove(priority);
      --paused_groups_;
      tell_journal(port, priority);
    }
    for (const Priority priority : pauses_[port].full) resume_if_drained(port, priority);
    if (plan_.ports[port].shard == shard_) hear_readers(port);
    review_pauses(port);
  }
}

void EgressPort::reconfigure(const QosPlan& plan, const PortProfile& before, Time now) {
  // A lab's fault may have set another speed, which stands until the file's changes.
  if (profile_.speed != before.speed) {
    set_speed(profile_.nominal_speed);
    shaper_.set_speed(profile_.speed);
  }
  const auto credit_terms = [](const PortProfile& port) {
    return std::tie(port.credited, port.credits, port.mtu, port.mac);
  };
  if (credit_terms(profile_) != credit_terms(before)) {
    starved_ = profile_.credited;
    credits_ = starved_.empty() ? nullptr : std::make_unique<CreditLink>(profile_);
  }
  inspects_ = profile_.inspects_departures();
  max_local_frames_ = plan.max_own_frames;
  burst_threshold_ = burst_threshold_of(plan);
  scheduler_.configure(profile_);
  pause_sender_.configure(profile_);
  delayed_.configure(profile_);
  gate_.reconfigure(now);
  note_gate(now);
  review(now);
}

}  // namespace weft
