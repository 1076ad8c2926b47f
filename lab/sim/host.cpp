#include "lab/sim/host.hpp"

#include "lab/sim/frame_class.hpp"
#include "qos/headroom.hpp"

namespace weft::lab {
namespace {

nic::NicProfile nic_profile(const Lab& lab, NodeId host) {
  const HostProfile& profile = *lab.hosts[host];
  const Notification notification = profile.congestion->notification().value_or(Notification{});
  return {.speed = lab.topology.wires()[lab.topology.uplink_of(host)].speed,
          .congestion = profile.congestion.get(),
          .obeys_pause = profile.obeys_pause ? PrioritySet::all() : PrioritySet{},
          .cnp_priority = lab.priority_at(host, static_cast<unsigned>(notification.dscp))};
}

}  // namespace

Host::Host(const Lab& lab, NodeId id, FrameMaker& frames, roce::Memory& memory, nic::Observer& observer)
    : frames_{frames}, nic_{std::in_place, nic_profile(lab, id), memory, observer}, lab_{lab}, id_{id} {}

void Host::receive(Packet packet, Time now) {
  // Pauses are obeyed by the MAC, in front of the buffer.
  if (intake_ && (intake_->rate || !intake_->frames.empty()) && pause_in(packet) == nullptr) [[unlikely]] {
    buffer(std::move(packet));
  } else {
    deliver(packet, now);
  }
}

void Host::deliver(const Packet& packet, Time now) {
  if (station_ != nullptr) return station_->receive(packet.head(), now);
  // What is not of its transport is a switch's ICMP error, which the host takes and ignores.
  if (uet_) {
    const uet::Fate fate = uet_->receive(packet.head(), packet.size(), now);
    if (fate > uet::Fate::not_uet) ++drops_["host_" + to_text(fate)];
    return;
  }
  const nic::Fate fate = nic_->receive(packet.head(), packet.size(), now);
  if (fate != nic::Fate::accepted && fate != nic::Fate::pause && fate != nic::Fate::not_roce) [[unlikely]]
    ++drops_["host_" + to_text(fate)];
}

Packet Host::transmit(Time now, Time link_free_at) {
  if (intake_) [[unlikely]] {
    drain(now);
    const PrioritySet wanted = intake_->full | intake_->storm;
    if (std::max(link_free_at, intake_->pauses.due_at(wanted)) <= now) {
      const ByteSpan frame = frames_.claim(shortest_frame);
      std::ranges::fill(frame, 0);
      store(frame.data(), intake_->pauses.announce(wanted, now, intake_->counters));
      return frames_.take();
    }
  }
  if (link_free_at > now) return {};
  const bool sends = nic_   ? nic_->transmit(now, frames_)
                     : uet_ ? uet_->transmit(now, frames_)
                            : station_->transmit(now, frames_);
  return sends ? frames_.take() : Packet{};
}

Host::Intake& Host::intake() {
  if (!intake_) {
    const WireId uplink = lab_.topology.uplink_of(id_);
    // On the stack, GCC 12 under ThreadSanitizer takes its optional subnets for uninitialised.
    const auto port = std::make_unique<PortProfile>(lab_.port_of(reverse_of(uplink)));
    port->mac = Addressing::mac_of(uplink);
    intake_ = std::make_unique<Intake>(*port);
  }
  return *intake_;
}

void Host::set_receive_rate(std::optional<Rate> rate) {
  intake().drain = Shaper{rate};
  intake().rate = rate;
  hold_back_uet();
}

/// UET's priority has no pauses, so the buffer's upper two thirds are told of in ACKs.
void Host::hold_back_uet() {
  if (!uet_) return;
  const Bytes headroom = link_headroom(lab_.port_of(reverse_of(lab_.topology.uplink_of(id_))));
  const std::int64_t excess = std::max(intake_->depth - headroom, Bytes{}).count;
  uet_->hold_back(intake_->rate, static_cast<std::uint8_t>(uet::most_back_pressure * excess / (2 * headroom.count)));
}

void Host::set_storm(PrioritySet priorities) { intake().storm = priorities; }

Time Host::intake_deadline(Time link_free_at) const {
  const Time pause = std::max(link_free_at, intake_->pauses.due_at(intake_->full | intake_->storm));
  return intake_->frames.empty() ? pause : std::min(pause, intake_->drain.free_at());
}

// The buffer is three times the link's headroom. It pauses at two and resumes at one, so it neither overflows nor runs
// dry.
void Host::buffer(Packet packet) {
  const PortProfile& port = lab_.port_of(reverse_of(lab_.topology.uplink_of(id_)));
  const Bytes headroom = link_headroom(port);
  if (intake_->depth + packet.bytes() > 3 * headroom) {
    ++drops_["host_buffer_full"];
    return;
  }
  intake_->depth += packet.bytes();
  const Priority priority = port.classify(IpView::in_untagged(packet.head()), 0);
  if (intake_->depth >= 2 * headroom && port.lossless.has(priority) && lab_.hosts[id_]->obeys_pause) {
    intake_->full.add(priority);
  }
  intake_->frames.push_back(std::move(packet));
}

void Host::drain(Time now) {
  for (; !intake_->frames.empty() && intake_->drain.free_at() <= now; intake_->frames.pop_front()) {
    const Packet& packet = intake_->frames.front();
    intake_->drain.occupy(packet.size(), now);
    intake_->depth -= packet.bytes();
    hold_back_uet();
    deliver(packet, now);
  }
  if (intake_->depth <= link_headroom(lab_.port_of(reverse_of(lab_.topology.uplink_of(id_))))) intake_->full = {};
}

}  // namespace weft::lab
