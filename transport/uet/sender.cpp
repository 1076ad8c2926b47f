#include "transport/uet/sender.hpp"

#include <algorithm>
#include <bit>

namespace weft::uet {
namespace {

using State = Sender::Slot::State;

constexpr unsigned most_doublings = 6;
constexpr unsigned most_losses = 100;
/// REPS' 10 ms, on the network that it was given for.
constexpr int round_trips_frozen = 1000;

void count_up(std::uint8_t& count) { count += count < 0xff ? 1 : 0; }
Duration doubled(Duration span, unsigned times) { return span * (1 << std::min(times, most_doublings)); }

enum class Remedy : std::uint8_t { ignore, resend, pause, close };

Remedy remedy_for(NackCode code) {
  if (code >= NackCode::no_connection && code <= NackCode::no_resource) return Remedy::pause;
  switch (code) {
    case NackCode::trimmed:
    case NackCode::trimmed_at_last_hop:
    case NackCode::trimmed_ack:
    case NackCode::beyond_window:
    case NackCode::out_of_order:
    case NackCode::never_arrived:
    case NackCode::ack_held_data:
    case NackCode::loss_inferred: return Remedy::resend;
    case NackCode::unknown_connection:
    case NackCode::wrong_connection:
    case NackCode::closing:
    case NackCode::closing_in_error:
    case NackCode::response_missing:
    case NackCode::invalid_syn:
    case NackCode::wrong_mode:
    case NackCode::unexpected_event: return Remedy::close;
    default: return Remedy::ignore;
  }
}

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
      ordered_entropy_{context.paths().fixed(ids.local)} {}

PdsType Sender::request_type() const {
  if (context_.settings().credit) return mode_ == Mode::rod ? PdsType::rod_cc : PdsType::rud_cc;
  return mode_ == Mode::rod ? PdsType::rod : PdsType::rud;
}

void Sender::address(Pds& pds) const {
  pds.source = ids_.local;
  pds.destination = ids_.remote;
}

void Sender::send_new(Outgoing& packet, Cargo cargo, Time now) {
  Slot& slot = slots_.obtain(next_);
  slot.first_sent_at = now;
  slot.cargo = cargo;
  slot.psn = next_;
  slot.size = static_cast<std::uint16_t>(nominal_size(packet.udp_length()).count);
  slot.sends = slot.losses = slot.timeouts = 0;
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
  const bool one_path = mode_ == Mode::rod || context_.settings().spraying == Spraying::single;
  slot.state = State::in_flight;
  slot.sent_at = now;
  slot.entropy = one_path ? ordered_entropy_ : context_.paths().next(now);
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
  Outgoing packet{.pds = {.type = PdsType::control, .control = type}, .entropy = context_.paths().next(now)};
  address(packet.pds);
  if (type == ControlType::clear) packet.pds.payload = (oldest_ - 1).value();
  if (type == ControlType::ack_request) {
    packet.pds.psn = oldest_;
    packet.pds.ack_request = true;
  }
  return packet;
}

std::optional<Cargo> Sender::unanswered(Psn psn) const {
  const Slot* slot = slot_of(psn);
  return slot != nullptr && slot->state != State::answered ? std::optional{slot->cargo} : std::nullopt;
}

bool Sender::on_ack(const Pds& ack, Time now, Listener& listener) {
  const Psn named = ack.probe ? ack.psn : ack.psn + ack.offset;
  const bool in_range = ack.psn < next_ && named < next_ && cumulative_ - ack.psn <= Receiver::widest_window;
  if (!in_range || ack.source == 0 || (ids_.remote != 0 && ack.source != ids_.remote)) return false;
  if (ack.type != PdsType::ack && (ack.psn > cumulative_ || heard_at_ == long_ago)) {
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
    sample.round_trip = round_trip_of(*slot, ack, now);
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
  if (oldest_ != was_oldest) enquiries_ = 0;
  heard_at_ = now;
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
  if (std::exchange(slot.state, state) != State::arrived) listener.on_arrived(slot.cargo);
  if (state == State::answered) listener.on_answered(slot.cargo);
}

/// Moves a packet that is in flight to its place among those to resend, and returns its size.
Bytes Sender::recall(Slot& slot) {
  flying_.erase(flying_.iterator_to(slot));
  auto place = resends_.end();
  while (place != resends_.begin() && std::prev(place)->psn > slot.psn) --place;
  resends_.insert(place, slot);
  slot.state = State::to_resend;
  in_flight_ -= Bytes{slot.size};
  to_resend_ += Bytes{slot.size};
  return Bytes{slot.size};
}

/// An ordered receiver takes nothing past a gap.
void Sender::go_back_to(Psn psn) {
  for (psn = std::max(psn, oldest_); psn < next_; psn += 1) {
    if (Slot& slot = *slots_.find(psn); slot.state == State::in_flight) context_.forget(recall(slot));
  }
}

void Sender::resend_all() {
  while (!flying_.empty()) {
    flying_.front().timeouts = 0;
    context_.forget(recall(flying_.front()));
  }
}

void Sender::pause(Time now) {
  ++counters_.refusals;
  if (now < paused_until_) return;
  paused_until_ = now + doubled(context_.network().base_rtt, pauses_) / 2;
  count_up(pauses_);
}

bool Sender::on_nack(const Pds& nack, Time now) {
  Slot* slot = slot_of(nack.psn);
  if (slot == nullptr) return nack.psn < oldest_ && oldest_ - nack.psn <= Receiver::widest_window;
  const Remedy remedy = remedy_for(nack.nack_code);
  if (remedy == Remedy::close) failed_ = true;
  const bool about_older_copy = nack.resent != (slot->sends > 1) && nack.nack_code != NackCode::never_arrived;
  if (remedy == Remedy::ignore || remedy == Remedy::close || slot->state != State::in_flight || about_older_copy) {
    return true;
  }
  if (nack.nack_code == NackCode::out_of_order) {
    // Every packet behind a gap earns one of these, so those from before the last going back must not repeat it.
    const Slot* expected = slot_of(Psn{nack.payload});
    const bool recent = now - slot->sent_at < context_.latest_round_trip() / 2 && slot->sends > 2;
    if (expected != nullptr && !recent) go_back_to(expected->sent_at <= slot->sent_at ? expected->psn : slot->psn);
    return true;
  }
  slot->losses = slot->timeouts = 0;
  slot->presumed_lost = false;
  refused_at_ = now;
  const bool at_last_hop = nack.nack_code == NackCode::trimmed_at_last_hop;
  if (at_last_hop || nack.nack_code == NackCode::trimmed) {
    ++counters_.trims;
    if (at_last_hop && !nack.marked) context_.paths().on_good(slot->entropy);
    context_.on_trim(recall(*slot), at_last_hop, now);
  } else {
    context_.forget(recall(*slot));
  }
  if (remedy == Remedy::pause) pause(now);
  if (mode_ == Mode::rod) go_back_to(slot->psn);
  return true;
}

/// When the packet that has been in flight longest is given up, or with none in flight, when to ask for an answer.
Time Sender::expiry() const {
  if (flying_.empty()) {
    const bool awaits_answer = !has_resend() && (!is_idle() || next_ - cumulative_ > window_);
    return awaits_answer ? heard_at_ + doubled(context_.timeout(), enquiries_) : never;
  }
  const Slot& slot = flying_.front();
  return slot.sent_at +
         (was_overtaken(slot) ? context_.reordering_limit() : doubled(context_.timeout(), slot.timeouts));
}

Time Sender::deadline() const {
  if (failed_) return never;
  return std::min(expiry(), paused_until_ == long_ago ? never : paused_until_);
}

bool Sender::run_timers(Time now) {
  const SenderSettings& settings = context_.settings();
  if (paused_until_ <= now) paused_until_ = long_ago;
  while (!failed_ && expiry() <= now) {
    if (flying_.empty()) {
      heard_at_ = now;
      count_up(enquiries_);
      failed_ = enquiries_ > settings.retries;
      return !failed_;
    }
    Slot& slot = flying_.front();
    if (!was_overtaken(slot)) {
      ++counters_.timeouts;
      count_up(slot.timeouts);
      context_.paths().on_timeout(now + round_trips_frozen * context_.network().base_rtt);
    }
    count_up(slot.losses);
    slot.presumed_lost = true;
    // While later packets get through, the peer is there, and only a packet that can never arrive is worth failing for.
    const bool hopeless = slot.timeouts > settings.retries || slot.losses > most_losses;
    failed_ = hopeless && now - std::max(slot.first_sent_at, refused_at_) > settings.patience;
    context_.on_loss(recall(slot));
    if (mode_ == Mode::rod) go_back_to(slot.psn);
  }
  return false;
}

}  // namespace weft::uet
