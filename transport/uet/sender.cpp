#include "transport/uet/sender.hpp"

#include <algorithm>
#include <bit>

namespace weft::uet {
namespace {

using State = SentPacket::State;

}  // namespace

Sender::Sender(Scoreboard::Pool& pool, CongestionContext& context, SenderCounters& counters, PdcIds ids, Psn start,
               Mode mode)
    : context_{context},
      counters_{counters},
      board_{pool, start},
      recovery_{board_, context, counters, mode},
      ids_{ids},
      start_{start},
      mode_{mode},
      fixed_entropy_{context.paths().fixed(ids.local)} {}

PdsType Sender::request_type() const {
  if (context_.uses_credit()) return mode_ == Mode::rod ? PdsType::rod_cc : PdsType::rud_cc;
  return mode_ == Mode::rod ? PdsType::rod : PdsType::rud;
}

void Sender::resend(Outgoing& packet, Time now) {
  ++counters_.retransmits;
  packet.pds.resent = packet.pds.ack_request = true;
  launch(board_.take_resend(), packet, now);
}

Outgoing Sender::control_packet(ControlType type, Time now) {
  Outgoing packet{.pds = {.type = PdsType::control, .control = type},
                  .entropy = context_.can_change_path() ? context_.paths().next(now) : fixed_entropy_};
  packet.pds.source = ids_.local;
  packet.pds.destination = ids_.remote;
  if (type == ControlType::clear) packet.pds.payload = clear_psn().value();
  return packet;
}

Outgoing Sender::ack_request(Time now) {
  Outgoing packet = control_packet(ControlType::ack_request, now);
  address(packet.pds, board_.oldest());
  packet.pds.ack_request = true;
  recovery_.on_poll_sent(packet.entropy);
  return packet;
}

std::optional<Cookie> Sender::unanswered(Psn psn) const {
  const SentPacket* sent = board_.find(psn);
  return sent != nullptr && sent->state != State::answered ? std::optional{sent->cookie} : std::nullopt;
}

[[gnu::flatten]] bool Sender::on_ack(const Pds& ack, Entropy echoed, Time now, Listener& listener) {
  const Psn named = ack.probe ? ack.psn : ack.psn + ack.offset;
  const bool in_range =
      ack.psn < board_.next() && named < board_.next() && board_.cumulative() - ack.psn <= Receiver::widest_window;
  if (!in_range || ack.source == 0 || (ids_.remote != 0 && ack.source != ids_.remote)) return false;
  const bool has_moved = ack.psn > board_.cumulative();
  const Psn was_oldest = board_.oldest();
  ids_.remote = ack.source;
  board_.on_ack(ack);
  recovery_.on_named(named, ack, now);

  AckEvent event{
      .size = {}, .marked = ack.marked, .back_pressure = ack.back_pressure, .restore_window = ack.restore_window};
  if (SentPacket* sent = ack.probe ? nullptr : board_.find(named)) {
    on_named_packet(*sent, ack, echoed, event, now);
    settle(*sent, State::answered, event, listener);
  }
  board_.answer_up_to(ack.psn, [&](SentPacket& sent) { settle(sent, State::answered, event, listener); });
  for (std::uint64_t bits = ack.sack; bits != 0; bits &= bits - 1) {
    SentPacket* sent = board_.find(ack.psn + ack.sack_offset + std::countr_zero(bits));
    if (sent != nullptr) settle(*sent, State::arrived, event, listener);
  }
  context_.on_ack(event, now);

  board_.forget_answered();
  if (has_moved || board_.oldest() != was_oldest || event.size > Bytes{}) recovery_.on_progress(event.size, now);
  return true;
}

/// Learns the round trip, and the state of the path, from the packet that an ACK names.
[[gnu::noinline]] void Sender::on_named_packet(SentPacket& sent, const Pds& ack, Entropy echoed, AckEvent& event,
                                               Time now) {
  const bool answers_poll = recovery_.answers_poll(echoed);
  if (!answers_poll) event.round_trip = recovery_.measure_round_trip(sent, ack, now);
  // A path whose answer came after its packet was given up is too slow to trust.
  const bool is_in_time = sent.state == State::in_flight && sent.entropy == echoed;
  if (answers_poll || (is_in_time && !ack.marked)) context_.on_proven(echoed);
  const bool settle_recycles_path = context_.settings().recycles_every_path && sent.state < State::arrived;
  if (ack.marked) sent.entropy = 0;
  if (!ack.marked && !settle_recycles_path && event.round_trip) context_.paths().on_good(sent.entropy);
}

void Sender::settle(SentPacket& sent, State state, AckEvent& event, Listener& listener) {
  if (sent.state >= state) return;
  if (sent.state == State::in_flight) {
    event.size += Bytes{sent.size};
    // A marked packet has an ACK of its own, so a packet with no such ACK was not marked.
    if (context_.settings().recycles_every_path && sent.entropy != 0 && sent.sends == 1)
      context_.paths().on_good(sent.entropy);
  }
  const bool is_new_arrival = sent.state != State::arrived;
  if (is_new_arrival) recovery_.on_arrived(sent);
  board_.unlist(sent);
  sent.state = state;
  if (is_new_arrival) listener.on_arrived(sent.cookie);
  if (state == State::answered) listener.on_answered(sent.cookie);
}

}  // namespace weft::uet
