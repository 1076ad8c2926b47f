#include "lab/sim/nic/nic_port.hpp"

#include "lab/sim/frame_class.hpp"
#include "lab/sim/nic/nic_buffer.hpp"
#include "qos/flow_control/flow_control.hpp"

namespace weft::lab {

/// A NIC takes its QoS settings from the switch port at the far end of its link, as if told by DCBX.
struct NicPort::SlowPath {
  SlowPath(const PortProfile& far_end, MacAddress mac, bool sends_pauses)
      : profile{far_end}, buffer{profile, sends_pauses} {
    profile.mac = mac;
    flow_control.reconfigure(far_end, long_ago);
  }

  Priority priority_of(const Packet& packet) const { return profile.classify(IpView::in_untagged(packet.head()), 0); }

  PortProfile profile;
  NicBuffer buffer;
  PortCounters counters;
  FlowControl flow_control{profile, counters};
};

NicPort::NicPort(const Lab& lab, NicId id, Endpoint& endpoint, FrameMaker& frames)
    : endpoint_{endpoint},
      frames_{frames},
      hot_state_{endpoint.hot_state()},
      mac_{lab.mac_of(id)},
      is_promiscuous_{endpoint.is_promiscuous()},
      lab_{lab},
      id_{id} {
  if (!lab.port_facing(id).credited.empty()) add_slow_path();
}

NicPort::NicPort(NicPort&& other) noexcept = default;
NicPort::~NicPort() = default;

void NicPort::add_slow_path() {
  slow_path_ = std::make_unique<SlowPath>(lab_.port_facing(id_), mac_, lab_.profiles[id_]->obeys_pause);
}

void NicPort::set_faults(std::optional<Rate> receive_rate, PrioritySet pause_storm) {
  if (!slow_path_) add_slow_path();
  NicBuffer& buffer = slow_path_->buffer;
  buffer.set_drain_rate(receive_rate);
  buffer.set_storm(pause_storm);
  endpoint_.on_backlog(buffer.backlog());
}

Duration NicPort::time_starved(Time now) const {
  return slow_path_ ? slow_path_->flow_control.time_starved(now) : Duration{};
}

void NicPort::count_drop(const char* reason) { ++drops_[reason]; }

void NicPort::receive_on_slow_path(Packet packet, Time now) {
  SlowPath& path = *slow_path_;
  // Pause frames skip the buffer and go to the endpoint, whose transport schedules its own sending around them.
  if (pause_in(packet) != nullptr) return endpoint_.receive(packet, now, drops_);
  if (credit_frame_in(packet.head()) != nullptr) return path.flow_control.on_control_frame(packet.head(), now);
  path.flow_control.on_received(packet.head(), packet.size());
  if (!accepts(packet)) return;
  if (!path.buffer.is_in_use()) return endpoint_.receive(packet, now, drops_);
  const Priority priority = path.priority_of(packet);
  if (!path.buffer.push(std::move(packet), priority)) count_drop("host_buffer_full");
}

Packet NicPort::transmit_on_slow_path(Time now, Time link_free_at) {
  SlowPath& path = *slow_path_;
  FlowControl& flow_control = path.flow_control;
  while (const Packet packet = path.buffer.pop(now)) {
    endpoint_.on_backlog(path.buffer.backlog());
    endpoint_.receive(packet, now, drops_);
  }
  if (link_free_at > now) return {};
  if (flow_control.frame_due_at(path.buffer) <= now) {
    flow_control.write_frame(frames_.claim(min_frame_size), path.buffer, now);
    return frames_.take();
  }
  if (!endpoint_.transmit(now, frames_, flow_control.stopped())) return {};
  Packet packet = frames_.take();
  if (flow_control.counts_frames()) flow_control.on_sent(path.priority_of(packet), packet.size(), now);
  return packet;
}

Time NicPort::deadline_on_slow_path(Time link_free_at) const {
  const SlowPath& path = *slow_path_;
  const Time wants_link =
      std::min(endpoint_.next_deadline(path.flow_control.stopped()), path.flow_control.frame_due_at(path.buffer));
  return std::min(std::max(wants_link, link_free_at), path.buffer.next_deadline());
}

}  // namespace weft::lab
