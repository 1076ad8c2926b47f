// What a sender does about a packet that is refused or gets no answer. Each of its loops ends in progress or a failure.

#include <algorithm>

#include "transport/uet/sender.hpp"

namespace weft::uet {
namespace {

constexpr unsigned max_losses = 100;
/// A packet that has been refused this often waits a base RTT before each try, and twice as long after as many again.
/// Its last refusal then comes after millions of round trips, which even a very slow receiver's queue does not take.
constexpr unsigned refusals_per_doubling = 256;
constexpr Bytes one_packet{1};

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

/// Moves a packet that is in flight to its place among those to resend, and returns its size.
Bytes Sender::recall(Slot& slot) {
  flying_.erase(flying_.iterator_to(slot));
  auto place = resends_.end();
  while (place != resends_.begin() && std::prev(place)->psn > slot.psn) --place;
  resends_.insert(place, slot);
  slot.state = Slot::State::to_resend;
  in_flight_ -= Bytes{slot.size};
  to_resend_ += Bytes{slot.size};
  return Bytes{slot.size};
}

/// An ordered receiver takes nothing past a gap.
void Sender::go_back_to(Psn psn) {
  for (psn = std::max(psn, oldest_); psn < next_; psn += 1) {
    if (Slot& slot = *slots_.find(psn); slot.state == Slot::State::in_flight) context_.forget(recall(slot));
  }
}

void Sender::resend_all() {
  while (!flying_.empty()) {
    flying_.front().timeouts = 0;
    context_.forget(recall(flying_.front()));
  }
}

/// Every packet behind a gap earns a NACK, so those from before the last going back must not repeat it.
void Sender::on_gap(const Slot& early, Psn expected, Time now) {
  Slot* first = slot_of(expected);
  if (first == nullptr || (now - early.sent_at < context_.latest_round_trip() / 2 && early.sends > 2)) return;
  if (first->sent_at > early.sent_at || first->state != Slot::State::in_flight) first = slot_of(early.psn);
  count_refusal(*first, now);
  go_back_to(first->psn);
}

/// A poll has found a path that works, which the next resends take. Polls overtake data, so a missing packet
/// may only be queued, and is left to its timer. But no queue explains an earlier poll that got no answer: then all
/// that has timed out goes again at once.
void Sender::on_missing(Entropy echoed, Time now) {
  const bool lost_a_poll = polls_ > 1 && echoed == polled_on_ && context_.can_change_path();
  told_missing_at_ = now;
  polls_ = 0;
  context_.on_proven(echoed);
  if (!lost_a_poll) return;
  for (auto next = flying_.begin(); next != flying_.end();) {
    if (Slot& each = *next++; each.timeouts > 0) context_.forget(recall(each));
  }
  if (mode_ == Mode::rod) go_back_to(oldest_);
}

void Sender::count_refusal(Slot& slot, Time now) {
  count_up(slot.refusals);
  // What follows an ordered packet is of no use until that arrives, and may be what keeps it out of a full queue.
  if (mode_ == Mode::rod && slot.refusals > 1) flight_limit_ = one_packet;
  if (slot.refusals < refusals_per_doubling) return;
  if (slot.refusals > max_refusals || now - slot.first_sent_at > context_.settings().refusal_limit) return give_up();
  const Duration wait = context_.network().base_rtt * (1 << (slot.refusals / refusals_per_doubling - 1));
  paused_until_ = std::max(paused_until_, now + wait);
}

void Sender::pause(Time now) {
  ++counters_.refusals;
  if (now < paused_until_) return;
  paused_until_ = now + doubled(context_.network().base_rtt, pauses_) / 2;
  count_up(pauses_);
}

bool Sender::on_nack(const Pds& nack, Entropy echoed, Time now) {
  Slot* slot = slot_of(nack.psn);
  if (slot == nullptr) return nack.psn < oldest_ && oldest_ - nack.psn <= Receiver::widest_window;
  if (nack.nack_code == NackCode::never_arrived && !flying_.empty() &&
      (slot->timeouts > 0 || flying_.front().timeouts > 0)) {
    on_missing(echoed, now);
    return true;
  }
  const Remedy remedy = remedy_for(nack.nack_code);
  if (remedy == Remedy::close) failed_ = true;
  const bool about_older_copy = nack.resent != (slot->sends > 1) && nack.nack_code != NackCode::never_arrived;
  if (remedy == Remedy::ignore || remedy == Remedy::close || slot->state != Slot::State::in_flight ||
      about_older_copy) {
    return true;
  }
  if (nack.nack_code == NackCode::out_of_order) {
    on_gap(*slot, Psn{nack.payload}, now);
    return true;
  }
  slot->timeouts = slot->losses = 0;
  slot->presumed_lost = false;
  slot->refused_at = now;
  const bool at_last_hop = nack.nack_code == NackCode::trimmed_at_last_hop;
  if (at_last_hop || nack.nack_code == NackCode::trimmed) {
    ++counters_.trims;
    if (at_last_hop && !nack.marked) context_.paths().on_good(slot->entropy);
    context_.on_trim(recall(*slot), at_last_hop, now);
  } else {
    context_.forget(recall(*slot));
  }
  if (remedy == Remedy::pause) pause(now);
  if (nack.nack_code != NackCode::no_buffer || !context_.settings().waits_for_buffer) count_refusal(*slot, now);
  if (mode_ == Mode::rod) go_back_to(slot->psn);
  return true;
}

/// When the packet that has been in flight longest is given up.
Time Sender::loss_due() const {
  if (flying_.empty()) return never;
  const Slot& slot = flying_.front();
  return slot.sent_at +
         (was_overtaken(slot) ? context_.reordering_limit() : doubled(context_.timeout(), slot.timeouts));
}

/// Resends back off, since the silence may be a queue's. Polls are small, and try other paths between them until
/// one is answered. More would only take a slow link from the data, so the next waits for the resend whose timer would
/// fail the connection. It then tells a long queue from a dead peer, which is of use on a single path too.
Time Sender::poll_due() const {
  if (flying_.empty()) {
    const bool awaits_answer = !has_resend() && (!is_idle() || next_ - cumulative_ > window_);
    return awaits_answer ? progress_at_ + context_.wait_after_polls(polls_) : never;
  }
  const Slot& slot = flying_.front();
  const bool is_last_try = slot.timeouts >= context_.settings().retries;
  const bool has_heard_peer = ids_.remote != 0 || slot.refusals > 0;
  if (slot.timeouts == 0 || !(context_.can_change_path() || (is_last_try && has_heard_peer))) return never;
  if (told_missing_at_ > (is_last_try ? slot.sent_at : slot.first_sent_at)) return never;
  return std::max(progress_at_, flying_.back().sent_at) + context_.wait_after_polls(polls_);
}

Time Sender::deadline() const {
  if (failed_) return never;
  return std::min({loss_due(), poll_due(), paused_until_ == long_ago ? never : paused_until_});
}

void Sender::presume_lost(Slot& slot, Time now) {
  if (!was_overtaken(slot)) {
    ++counters_.timeouts;
    count_up(slot.timeouts);
    context_.on_timeout(slot.entropy, now);
  }
  count_up(slot.losses);
  slot.presumed_lost = true;
  // While later packets get through or polls are answered, the peer is there, and only a packet that can never
  // arrive is worth failing for.
  const SenderSettings& settings = context_.settings();
  const Duration longest_silence = doubled(context_.timeout(), settings.retries + 1);
  const bool was_answered = told_missing_at_ > std::min(slot.sent_at, now - longest_silence);
  const bool is_silent = slot.timeouts > settings.retries && !was_answered;
  failed_ = (is_silent || slot.losses > max_losses) && now - slot.refused_at > settings.patience;
  context_.on_loss(recall(slot));
  if (mode_ == Mode::rod) go_back_to(slot.psn);
}

bool Sender::run_timers(Time now) {
  if (paused_until_ <= now) paused_until_ = long_ago;
  while (!failed_ && loss_due() <= now) presume_lost(flying_.front(), now);
  if (failed_ || poll_due() > now) return false;
  progress_at_ = now;
  count_up(polls_);
  failed_ = flying_.empty() && context_.are_polls_spent(polls_);
  return !failed_;
}

}  // namespace weft::uet
