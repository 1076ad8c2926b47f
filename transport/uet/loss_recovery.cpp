#include "transport/uet/loss_recovery.hpp"

#include <algorithm>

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

/// An ACK's `resent` flag tells a first copy from a later one, so a third copy gives no sample.
std::optional<Duration> LossRecovery::measure_round_trip(const SentPacket& packet, const Pds& ack, Time now) {
  if (packet.state >= SentPacket::State::arrived) return {};
  const Duration served = ack.cc_type == CcType::nscc ? ack.service_time * service_time_unit : Duration{};
  if (packet.presumed_lost && !ack.resent) context_.timers().on_spurious_resend(now - packet.first_sent_at);
  if (packet.presumed_lost && ack.resent &&
      (!suspect_ || now - suspect_->first_sent_at > 2 * context_.timers().timeout())) {
    if (suspect_) context_.timers().on_needed_resend();
    suspect_ = {packet.psn, packet.first_sent_at};
  }
  if (packet.sends != (ack.resent ? 2 : 1) || ack.service_time == service_time_too_long) return {};
  latest_arrived_sent_at_ = std::max(latest_arrived_sent_at_, packet.sent_at);
  return std::max(now - packet.sent_at - served, Duration{1});
}

/// An ordered receiver takes nothing past a gap.
void LossRecovery::go_back_to(Psn psn) {
  for (psn = std::max(psn, board_.oldest()); psn < board_.next(); psn += 1) {
    if (SentPacket& packet = board_.at(psn); packet.state == SentPacket::State::in_flight)
      context_.forget(board_.recall(packet));
  }
}

void LossRecovery::resend_all() {
  while (!board_.flying().empty()) {
    board_.flying().front().timeouts = 0;
    context_.forget(board_.recall(board_.flying().front()));
  }
}

/// Every packet behind a gap earns a NACK. The NACKs of packets from before the last go-back must not cause another.
void LossRecovery::on_gap(const SentPacket& early, Psn expected, Time now) {
  SentPacket* first = board_.find(expected);
  if (first == nullptr || (now - early.sent_at < context_.timers().latest_round_trip() / 2 && early.sends > 2)) return;
  if (first->sent_at > early.sent_at || first->state != SentPacket::State::in_flight) first = board_.find(early.psn);
  count_refusal(*first, now);
  go_back_to(first->psn);
}

/// A poll has found a path that works, which the next resends take. Polls overtake data, so a missing packet
/// may only be queued, and is left to its timer. But no queue explains an earlier poll that got no answer: then all
/// that has timed out goes again at once.
void LossRecovery::on_missing(Entropy echoed, Time now) {
  const bool lost_a_poll = polls_ > 1 && echoed == polled_on_ && context_.can_change_path();
  told_missing_at_ = now;
  polls_ = 0;
  context_.on_proven(echoed);
  if (!lost_a_poll) return;
  for (auto next = board_.flying().begin(); next != board_.flying().end();) {
    if (SentPacket& each = *next++; each.timeouts > 0) context_.forget(board_.recall(each));
  }
  if (mode_ == Mode::rod) go_back_to(board_.oldest());
}

void LossRecovery::count_refusal(SentPacket& packet, Time now) {
  count_up(packet.refusals);
  // The packets behind an ordered one are of no use until it arrives, and may be what keeps it out of a full queue.
  if (mode_ == Mode::rod && packet.refusals > 1) flight_limit_ = one_packet;
  if (packet.refusals < refusals_per_doubling) return;
  if (packet.refusals > max_refusals || now - packet.first_sent_at > context_.settings().refusal_limit)
    return give_up();
  const Duration wait = context_.network().base_rtt * (1 << (packet.refusals / refusals_per_doubling - 1));
  paused_until_ = std::max(paused_until_, now + wait);
}

void LossRecovery::pause(Time now) {
  ++counters_.refusals;
  if (now < paused_until_) return;
  paused_until_ = now + doubled(context_.network().base_rtt, pauses_) / 2;
  count_up(pauses_);
}

bool LossRecovery::on_nack(const Pds& nack, Entropy echoed, Time now) {
  SentPacket* packet = board_.find(nack.psn);
  if (packet == nullptr) return nack.psn < board_.oldest() && board_.oldest() - nack.psn <= Receiver::widest_window;
  if (nack.nack_code == NackCode::never_arrived && !board_.flying().empty() &&
      (packet->timeouts > 0 || board_.flying().front().timeouts > 0)) {
    on_missing(echoed, now);
    return true;
  }
  const Remedy remedy = remedy_for(nack.nack_code);
  if (remedy == Remedy::close) failed_ = true;
  const bool about_older_copy = nack.resent != (packet->sends > 1) && nack.nack_code != NackCode::never_arrived;
  if (remedy == Remedy::ignore || remedy == Remedy::close || packet->state != SentPacket::State::in_flight ||
      about_older_copy) {
    return true;
  }
  if (nack.nack_code == NackCode::out_of_order) {
    on_gap(*packet, Psn{nack.payload}, now);
    return true;
  }
  packet->timeouts = packet->losses = 0;
  packet->presumed_lost = false;
  packet->refused_at = now;
  const bool at_last_hop = nack.nack_code == NackCode::trimmed_at_last_hop;
  if (at_last_hop || nack.nack_code == NackCode::trimmed) {
    ++counters_.trims;
    if (at_last_hop && !nack.marked) context_.paths().on_good(packet->entropy);
    context_.on_loss(board_.recall(*packet),
                     at_last_hop ? LossEvent::Cause::trimmed_at_last_hop : LossEvent::Cause::trimmed, now);
  } else {
    context_.forget(board_.recall(*packet));
  }
  if (remedy == Remedy::pause) pause(now);
  if (nack.nack_code != NackCode::no_buffer || !context_.settings().waits_for_buffer) count_refusal(*packet, now);
  if (mode_ == Mode::rod) go_back_to(packet->psn);
  return true;
}

/// When the packet that has been in flight longest is given up.
Time LossRecovery::loss_due() const {
  if (board_.flying().empty()) return never;
  const SentPacket& packet = board_.flying().front();
  return packet.sent_at + (was_overtaken(packet) ? context_.timers().reordering_limit()
                                                 : doubled(context_.timers().timeout(), packet.timeouts));
}

/// Resends back off, since the silence may be a queue's. Polls are small, and try other paths between them until
/// one is answered. More polls would take a slow link from the data, so the next one waits for the resend whose timer
/// would fail the connection. That poll tells a long queue from a dead peer, on a single path too.
Time LossRecovery::poll_due(bool is_established) const {
  if (board_.flying().empty()) {
    const bool awaits_answer = !board_.can_resend() && (!board_.is_idle() || board_.is_window_full());
    return awaits_answer ? progress_at_ + context_.timers().wait_after_polls(polls_) : never;
  }
  const SentPacket& packet = board_.flying().front();
  const bool is_last_try = packet.timeouts >= context_.settings().retries;
  const bool has_heard_peer = is_established || packet.refusals > 0;
  if (packet.timeouts == 0 || !(context_.can_change_path() || (is_last_try && has_heard_peer))) return never;
  if (told_missing_at_ > (is_last_try ? packet.sent_at : packet.first_sent_at)) return never;
  return std::max(progress_at_, board_.flying().back().sent_at) + context_.timers().wait_after_polls(polls_);
}

Time LossRecovery::deadline(bool is_established) const {
  if (failed_) return never;
  return std::min({loss_due(), poll_due(is_established), paused_until_ == long_ago ? never : paused_until_});
}

void LossRecovery::presume_lost(SentPacket& packet, Time now) {
  if (!was_overtaken(packet)) {
    ++counters_.timeouts;
    count_up(packet.timeouts);
    context_.on_timeout(packet.entropy, now);
  }
  count_up(packet.losses);
  packet.presumed_lost = true;
  // While later packets get through or polls are answered, the peer is there, and only a packet that can never
  // arrive is worth failing for.
  const SenderSettings& settings = context_.settings();
  const Duration longest_silence = doubled(context_.timers().timeout(), settings.retries + 1);
  const bool was_answered = told_missing_at_ > std::min(packet.sent_at, now - longest_silence);
  const bool is_silent = packet.timeouts > settings.retries && !was_answered;
  failed_ = (is_silent || packet.losses > max_losses) && now - packet.refused_at > settings.patience;
  context_.on_loss(board_.recall(packet), LossEvent::Cause::dropped, now);
  if (mode_ == Mode::rod) go_back_to(packet.psn);
}

bool LossRecovery::run_timers(bool is_established, Time now) {
  if (paused_until_ <= now) paused_until_ = long_ago;
  while (!failed_ && loss_due() <= now) presume_lost(board_.flying().front(), now);
  if (failed_ || poll_due(is_established) > now) return false;
  progress_at_ = now;
  count_up(polls_);
  failed_ = board_.flying().empty() && context_.timers().are_polls_spent(polls_);
  return !failed_;
}

}  // namespace weft::uet
