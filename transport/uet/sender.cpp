// How packets go out and are acknowledged. Resends and timers are in sender_recovery.cpp.

#include "transport/uet/sender.hpp"

#include <algorithm>
#include <bit>

#include "transport/congestion.hpp"

namespace weft::uet {
namespace {

using State = Sender::Slot::State;

}  // namespace

Sender::Sender(Pool& pool, CongestionContext& context, SenderCounters& counters, PdcIds ids, Psn start, Mode mode)
    : context_{context},
      counters_{counters},
      slots_{pool},
      ids_{ids},
      start_{start},
      oldest_{start},
      next_{start},
      cumulative_{start - 1},
      window_{window_until_told},
      mode_{mode},
      ordered_entropy_{context.paths().fixed(ids.local)},
      flight_limit_{CongestionControl::no_window / 2} {}

PdsType Sender::request_type() const {
  if (context_.settings().credit) return mode_ == Mode::rod ? PdsType::rod_cc : PdsType::rud_cc;
  return mode_ == Mode::rod ? PdsType::rod : PdsType::rud;
}

void Sender::address(Pds& pds) const {
  pds.source = ids_.local;
  pds.destination = ids_.remote;
}

void Sender::send_new(Outgoing& packet, Cookie cookie, Time now) {
  Slot& slot = slots_.obtain(next_);
  slot.first_sent_at = slot.refused_at = now;
  slot.cookie = cookie;
  slot.psn = next_;
  slot.size = static_cast<std::uint16_t>(nominal_size(packet.udp_length()).count);
  slot.refusals = slot.timeouts = slot.losses = slot.sends = 0;
  slot.presumed_lost = false;
  next_ += 1;
  launch(slot, packet, now);
}

void Sender::resend(Outgoing& packet, Time now) {
  Slot& slot = resends_.front();
  resends_.pop_front();
  to_resend_ -= Bytes{slot.size};
  ++counters_.retransmits;
  packet.pds.resent = packet.pds.ack_request = true;
  launch(slot, packet, now);
}

void Sender::launch(Slot& slot, Outgoing& packet, Time now) {
  slot.state = State::in_flight;
  slot.sent_at = now;
  const std::optional<Entropy> proven =
      slot.timeouts > 0 && context_.can_change_path() ? context_.proven_path() : std::nullopt;
  if (proven && mode_ == Mode::rod) ordered_entropy_ = *proven;
  slot.entropy = keeps_one_path() ? ordered_entropy_ : proven ? *proven : context_.paths().next(now);
  count_up(slot.sends);
  flying_.push_back(slot);
  in_flight_ += Bytes{slot.size};
  context_.on_sent(Bytes{slot.size});
  ++counters_.packets;

  Pds& pds = packet.pds;
  address(pds);
  packet.entropy = slot.entropy;
  pds.psn = slot.psn;
  pds.syn = ids_.remote == 0;
  pds.psn_offset = pds.syn ? static_cast<std::uint16_t>(slot.psn - start_) : 0;
  pds.offset = static_cast<std::int16_t>(oldest_ - 1 - slot.psn);
}

Outgoing Sender::control_packet(ControlType type, Time now) {
  Outgoing packet{.pds = {.type = PdsType::control, .control = type},
                  .entropy = context_.can_change_path() ? context_.paths().next(now) : ordered_entropy_};
  address(packet.pds);
  if (type == ControlType::clear) packet.pds.payload = (oldest_ - 1).value();
  return packet;
}

Outgoing Sender::ack_request(Time now) {
  Outgoing packet = control_packet(ControlType::ack_request, now);
  Pds& pds = packet.pds;
  pds.psn = oldest_;
  pds.ack_request = true;
  pds.syn = ids_.remote == 0;
  pds.psn_offset = pds.syn ? static_cast<std::uint16_t>(oldest_ - start_) : 0;
  polled_on_ = packet.entropy;
  return packet;
}

std::optional<Cookie> Sender::unanswered(Psn psn) const {
  const Slot* slot = slot_of(psn);
  return slot != nullptr && slot->state != State::answered ? std::optional{slot->cookie} : std::nullopt;
}

bool Sender::on_ack(const Pds& ack, Entropy echoed, Time now, Listener& listener) {
  const Psn named = ack.probe ? ack.psn : ack.psn + ack.offset;
  const bool in_range = ack.psn < next_ && named < next_ && cumulative_ - ack.psn <= Receiver::widest_window;
  if (!in_range || ack.source == 0 || (ids_.remote != 0 && ack.source != ids_.remote)) return false;
  const bool has_moved = ack.psn > cumulative_;
  if (ack.type != PdsType::ack && ack.psn >= cumulative_) {
    const std::int32_t offered = ack.window_steps * window_step;
    window_ = offered == 0 ? Receiver::widest_window : std::min(offered, Receiver::widest_window);
  }
  ids_.remote = ack.source;
  cumulative_ = std::max(cumulative_, ack.psn);
  if (!ack.resent && suspect_ && suspect_->psn == named) {
    context_.on_needless_resend(now - std::exchange(suspect_, std::nullopt)->first_sent_at);
  }

  AckSample sample{{}, {}, ack.marked, ack.back_pressure, ack.restore_window};
  if (Slot* slot = ack.probe ? nullptr : slot_of(named)) {
    const bool answers_poll = polls_ > 0 && echoed == polled_on_;
    if (!answers_poll) sample.round_trip = round_trip_of(*slot, ack, now);
    // A path whose answer came after its packet was given up is too slow to trust.
    const bool is_in_time = slot->state == State::in_flight && slot->entropy == echoed;
    if (answers_poll || (is_in_time && !ack.marked)) context_.on_proven(echoed);
    const bool told_in_settling = context_.settings().recycles_every_path && slot->state < State::arrived;
    if (ack.marked) slot->entropy = 0;
    if (!ack.marked && !told_in_settling && sample.round_trip) context_.paths().on_good(slot->entropy);
    settle(*slot, State::answered, sample, listener);
  }
  for (Psn psn = oldest_; psn <= ack.psn; psn += 1) settle(*slots_.find(psn), State::answered, sample, listener);
  for (std::uint64_t bits = ack.sack; bits != 0; bits &= bits - 1) {
    Slot* slot = slot_of(ack.psn + ack.sack_offset + std::countr_zero(bits));
    if (slot != nullptr) settle(*slot, State::arrived, sample, listener);
  }
  context_.on_ack(sample, now);

  const Psn was_oldest = oldest_;
  while (oldest_ != next_ && slots_.find(oldest_)->state == State::answered) oldest_ += 1;
  is_idle() ? slots_.clear() : slots_.forget_before(oldest_);
  if (sample.size > Bytes{}) pauses_ = 0;
  if (has_moved || oldest_ != was_oldest || sample.size > Bytes{}) {
    polls_ = 0;
    progress_at_ = now;
  }
  return true;
}

/// An ACK's flag tells a first copy from a second, and no more.
std::optional<Duration> Sender::round_trip_of(Slot& slot, const Pds& ack, Time now) {
  if (slot.state >= State::arrived) return {};
  const Duration served = ack.cc_type == CcType::nscc ? ack.service_time * service_time_unit : Duration{};
  if (slot.presumed_lost && !ack.resent) context_.on_needless_resend(now - slot.first_sent_at);
  if (slot.presumed_lost && ack.resent && (!suspect_ || now - suspect_->first_sent_at > 2 * context_.timeout())) {
    if (suspect_) context_.on_needed_resend();
    suspect_ = {slot.psn, slot.first_sent_at};
  }
  if (slot.sends != (ack.resent ? 2 : 1) || ack.service_time == service_time_too_long) return {};
  latest_arrived_sent_at_ = std::max(latest_arrived_sent_at_, slot.sent_at);
  return std::max(now - slot.sent_at - served, Duration{1});
}

void Sender::settle(Slot& slot, State state, AckSample& sample, Listener& listener) {
  if (slot.state >= state) return;
  if (slot.state == State::in_flight) {
    flying_.erase(flying_.iterator_to(slot));
    in_flight_ -= Bytes{slot.size};
    sample.size += Bytes{slot.size};
    if (slot.sends == 1) latest_arrived_sent_at_ = std::max(latest_arrived_sent_at_, slot.sent_at);
    // A marked packet has an ACK of its own, so one that has none was not marked.
    if (context_.settings().recycles_every_path && slot.entropy != 0 && slot.sends == 1) {
      context_.paths().on_good(slot.entropy);
    }
  } else if (slot.state == State::to_resend) {
    resends_.erase(resends_.iterator_to(slot));
    to_resend_ -= Bytes{slot.size};
  }
  if (std::exchange(slot.state, state) != State::arrived) {
    flight_limit_ += Bytes{slot.size};
    listener.on_arrived(slot.cookie);
  }
  if (state == State::answered) listener.on_answered(slot.cookie);
}

}  // namespace weft::uet
