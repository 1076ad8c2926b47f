#include "lab/sim/nic/nic_port.hpp"

#include "lab/sim/nic/receive_buffer.hpp"

namespace weft::lab {

NicPort::NicPort(const Lab& lab, NicId id, Endpoint& endpoint, FrameMaker& frames)
    : endpoint_{endpoint},
      frames_{frames},
      hot_state_{endpoint.hot_state()},
      mac_{lab.mac_of(id)},
      is_promiscuous_{endpoint.is_promiscuous()},
      lab_{lab},
      id_{id} {
  if (!lab.port_facing(id).credited.empty()) add_buffer();
}

NicPort::NicPort(NicPort&& other) noexcept = default;
NicPort::~NicPort() = default;

void NicPort::add_buffer() {
  // On the stack, GCC 12 under ThreadSanitizer takes the port's optional subnets for uninitialised.
  const auto port = std::make_unique<PortProfile>(lab_.port_facing(id_));
  port->mac = mac_;
  buffer_ = std::make_unique<ReceiveBuffer>(*port, lab_.profiles[id_]->obeys_pause);
}

void NicPort::set_faults(std::optional<Rate> receive_rate, PrioritySet pause_storm) {
  if (!buffer_) add_buffer();
  buffer_->set_drain_rate(receive_rate);
  buffer_->set_storm(pause_storm);
  endpoint_.on_backlog(buffer_->backlog());
}

Duration NicPort::time_starved(Time now) const { return buffer_ ? buffer_->time_starved(now) : Duration{}; }

void NicPort::count_drop(const char* reason) { ++drops_[reason]; }

void NicPort::receive_with_buffer(Packet packet, Time now) {
  if (buffer_->on_received(packet, now) || !accepts(packet)) return;
  if (!buffer_->must_wait(packet)) return endpoint_.receive(packet, now, drops_);
  if (!buffer_->push(std::move(packet))) count_drop("host_buffer_full");
}

Packet NicPort::transmit_with_buffer(Time now, Time link_free_at) {
  while (const Packet packet = buffer_->pop(now)) {
    endpoint_.on_backlog(buffer_->backlog());
    endpoint_.receive(packet, now, drops_);
  }
  if (link_free_at > now) return {};
  if (Packet packet = buffer_->flow_control_frame(now, frames_)) return packet;
  if (!endpoint_.transmit(now, frames_, buffer_->blocked())) return {};
  Packet packet = frames_.take();
  buffer_->on_sent(packet, now);
  return packet;
}

Time NicPort::deadline_with_buffer(Time link_free_at) const {
  const Time sending = std::max(endpoint_.next_deadline(buffer_->blocked()), link_free_at);
  return std::min(sending, buffer_->next_deadline(link_free_at));
}

}  // namespace weft::lab
