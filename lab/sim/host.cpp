#include "lab/sim/host.hpp"

#include "lab/sim/frame_class.hpp"
#include "qos/headroom.hpp"
#include "transport/reduction/segment.hpp"

namespace weft::lab {
namespace {

nic::NicProfile nic_profile(const Lab& lab, NodeId host) {
  const HostProfile& profile = *lab.hosts[host];
  const Notification notification = profile.congestion->notification().value_or(Notification{});
  return {.speed = lab.topology.speed_of(host),
          .congestion = profile.congestion.get(),
          .obeys_pause = profile.obeys_pause ? PrioritySet::all() : PrioritySet{},
          .cnp_priority = lab.priority_at(host, static_cast<unsigned>(notification.dscp))};
}

}  // namespace

Host::Host(const Lab& lab, NodeId id, FrameMaker& frames, roce::Memory& memory, nic::Observer& observer)
    : frames_{frames},
      mac_{mac_of(lab, id)},
      nic_{std::in_place, nic_profile(lab, id), memory, observer},
      lab_{lab},
      id_{id} {}

void Host::receive(Packet packet, Time now) {
  if (extras_ && counts_credit(packet, now)) [[unlikely]]
    return;
  if (is_for_another(packet)) [[unlikely]] {
    ++drops_["host_other_mac"];
    return;
  }
  // Pauses are obeyed by the MAC, in front of the buffer.
  if (intake_ && (intake_->rate || !intake_->frames.empty()) && pause_in(packet) == nullptr) [[unlikely]] {
    buffer(std::move(packet));
  } else {
    deliver(packet, now);
  }
}

/// A switch floods what it has no entry for. A real host's own stack decides what to do with that.
bool Host::is_for_another(const Packet& packet) const {
  const MacAddress& destination = header<EthernetHeader>(packet.data()).destination;
  return destination != mac_ && !destination.is_group() && station_ == nullptr;
}

void Host::deliver(const Packet& packet, Time now) {
  if (station_ != nullptr) return station_->receive(packet.head(), now);
  if (extras_ && extras_->reducer != nullptr) [[unlikely]] {
    const bool is_result = reduction::segment_in(packet.head(), packet.size()).header != nullptr;
    if (is_result || pause_in(packet) != nullptr) extras_->reducer->receive(packet.head(), now);
    if (is_result) return;
  }
  // What is not of its transport is a switch's ICMP error, which the host takes and ignores.
  if (uet_) {
    const uet::RxStatus status = uet_->receive(packet.head(), packet.size(), now);
    if (status > uet::RxStatus::not_uet) ++drops_["host_" + to_text(status)];
    return;
  }
  const nic::RxStatus status = nic_->receive(packet.head(), packet.size(), now);
  if (status != nic::RxStatus::accepted && status != nic::RxStatus::pause && status != nic::RxStatus::not_roce)
      [[unlikely]]
    ++drops_["host_" + to_text(status)];
}

Packet Host::transmit(Time now, Time link_free_at) {
  if (intake_) [[unlikely]] {
    drain(now);
    if (std::max(link_free_at, intake_->pauses.due_at(pauses_wanted())) <= now) {
      return flow_control_frame(bytes_of(intake_->pauses.announce(pauses_wanted(), now, intake_->counters)));
    }
  }
  if (link_free_at > now) return {};
  if (extras_) [[unlikely]]
    return transmit_with_extras(now);
  const bool sends = nic_   ? nic_->transmit(now, frames_)
                     : uet_ ? uet_->transmit(now, frames_)
                            : station_->transmit(now, frames_);
  return sends ? frames_.take() : Packet{};
}

Packet Host::flow_control_frame(ByteView fields) {
  const ByteSpan frame = frames_.claim(shortest_frame);
  std::fill(std::ranges::copy(fields, frame.begin()).out, frame.end(), 0);
  return frames_.take();
}

/// In a lane with credits, a storm withholds those instead.
PrioritySet Host::pauses_wanted() const {
  return (intake_->full | intake_->storm) - (credits() != nullptr ? credits()->lanes() : PrioritySet{});
}

PortProfile Host::own_port() const {
  PortProfile port = lab_.port_facing(id_);
  port.mac = mac_;
  return port;
}

Priority Host::priority_of(const Packet& packet) const {
  return lab_.port_facing(id_).classify(IpView::in_untagged(packet.head()), 0);
}

Host::Intake& Host::intake() {
  // On the stack, GCC 12 under ThreadSanitizer takes the port's optional subnets for uninitialised.
  if (!intake_) intake_ = std::make_unique<Intake>(*std::make_unique<PortProfile>(own_port()));
  return *intake_;
}

Host::Extras& Host::extras() {
  if (!extras_) extras_ = std::make_unique<Extras>();
  return *extras_;
}

void Host::use_credits() { extras().credits.emplace(*std::make_unique<PortProfile>(own_port())); }

/// Returns whether the frame was one of credit.
bool Host::counts_credit(const Packet& packet, Time now) {
  if (credits() == nullptr) return false;
  const CreditFrame* frame = credit_frame_in(packet.head());
  if (frame != nullptr) credits()->on_frame(*frame, now);
  if (!is_flow_control(packet)) credits()->on_received(priority_of(packet), packet.size());
  return frame != nullptr;
}

CreditLink::Held Host::held_by_lane() const {
  CreditLink::Held held{};
  for (const Priority lane : intake_ ? credits()->lanes() : PrioritySet{}) {
    held[lane] = intake_->storm.has(lane) ? megabytes(16'000) : intake_->depth;
  }
  return held;
}

/// Only a RoCE NIC can hold back one lane alone.
Time Host::deadline_with_extras(Time link_free_at) const {
  const PrioritySet stopped = starved();
  Time wanted = nic_ ? nic_->next_deadline(stopped) : stopped.empty() ? uet_->next_deadline() : never;
  if (extras_->reducer != nullptr && stopped.empty()) wanted = std::min(wanted, extras_->reducer->next_deadline());
  if (credits() != nullptr) wanted = std::min(wanted, credits()->due_at(held_by_lane()));
  return std::min(std::max(wanted, link_free_at), intake_ ? intake_deadline(link_free_at) : never);
}

Packet Host::transmit_with_extras(Time now) {
  if (credits() != nullptr && credits()->due_at(held_by_lane()) <= now) {
    return flow_control_frame(bytes_of(credits()->announce(held_by_lane(), now)));
  }
  const PrioritySet stopped = starved();
  const auto from_nic = [&] {
    return nic_ ? nic_->transmit(now, frames_, stopped) : stopped.empty() && uet_->transmit(now, frames_);
  };
  const auto from_reducer = [&] {
    return extras_->reducer != nullptr && stopped.empty() && extras_->reducer->transmit(now, frames_);
  };
  extras_->reducer_goes_next = !extras_->reducer_goes_next;
  if (!(extras_->reducer_goes_next ? from_reducer() || from_nic() : from_nic() || from_reducer())) return {};
  Packet packet = frames_.take();
  if (credits() != nullptr) credits()->on_sent(priority_of(packet), packet.size(), now);
  return packet;
}

void Host::set_receive_rate(std::optional<Rate> rate) {
  intake().drain = Shaper{rate};
  intake().rate = rate;
  hold_back_uet();
}

/// UET's priority has no pauses, so the buffer's upper two thirds are told of in ACKs.
void Host::hold_back_uet() {
  if (!uet_) return;
  const Bytes headroom = link_headroom(lab_.port_facing(id_));
  const std::int64_t excess = std::max(intake_->depth - headroom, Bytes{}).count;
  uet_->hold_back(intake_->rate, static_cast<std::uint8_t>(uet::max_back_pressure * excess / (2 * headroom.count)));
}

void Host::set_storm(PrioritySet priorities) { intake().storm = priorities; }

Time Host::intake_deadline(Time link_free_at) const {
  const Time pause = std::max(link_free_at, intake_->pauses.due_at(pauses_wanted()));
  return intake_->frames.empty() ? pause : std::min(pause, intake_->drain.free_at());
}

// The buffer is three times the link's headroom. It pauses at two and resumes at one, so it neither overflows nor runs
// dry.
void Host::buffer(Packet packet) {
  const PortProfile& port = lab_.port_facing(id_);
  const Bytes headroom = link_headroom(port);
  const Priority priority = priority_of(packet);
  if (intake_->depth + packet.bytes() > 3 * headroom && !port.credited.has(priority)) {
    ++drops_["host_buffer_full"];
    return;
  }
  intake_->depth += packet.bytes();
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
  if (intake_->depth <= link_headroom(lab_.port_facing(id_))) intake_->full = {};
}

}  // namespace weft::lab
