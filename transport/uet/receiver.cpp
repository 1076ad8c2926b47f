#include "transport/uet/receiver.hpp"

#include <algorithm>

namespace weft::uet {

/// Takes any packet but the next of a connection that has no gap.
void Receiver::accept_among_gaps(Named packet, Bytes size, bool asks_for_ack, Time now) {
  const bool fresh = status_of(packet.psn) == PsnStatus::fresh;
  if (fresh) {
    record(packet.psn);
    count(size);
  }
  name(packet, now);
  if (awaited_ && *awaited_ < first_missing_) {
    awaited_.reset();
    ack_due_ = std::min(ack_due_, now);
  }
  if (asks_for_ack && packet.psn > first_missing_) awaited_ = std::max(awaited_.value_or(packet.psn), packet.psn);
  const std::optional<Span> span = unreported_with(packet.psn);
  urgent_ = !fresh || (span && span->high - span->low >= sack_span);
}

void Receiver::answer(const Received& packet, Time now) {
  name(Named::of(packet), now);
  if (packet.pds.is_control(ControlType::probe)) probe_ = {packet.pds.probe_opaque, Psn{packet.pds.payload}};
  urgent_ = true;
  ack_due_ = now;
}

void Receiver::record(Psn psn) {
  if (psn != first_missing_) {
    word_of(psn) |= bit_of(psn);
    ++out_of_order_;
    return;
  }
  for (first_missing_ += 1; (word_of(first_missing_) & bit_of(first_missing_)) != 0; first_missing_ += 1) {
    word_of(first_missing_) &= ~bit_of(first_missing_);
    --out_of_order_;
  }
}

void Receiver::name(Named packet, Time now) {
  if (ack_due_ != never && !probe_) unreported_ = unreported_with(latest_.psn);
  probe_.reset();
  latest_ = packet;
  latest_at_ = now;
}

/// The unreported packets that only a selective ACK can report.
std::optional<Receiver::Span> Receiver::unreported_with(Psn psn) const {
  const Span all =
      unreported_ ? Span{std::min(unreported_->low, psn), std::max(unreported_->high, psn)} : Span{psn, psn};
  if (all.high <= cumulative()) return {};
  return Span{std::max(all.low, cumulative() + 1), all.high};
}

std::uint64_t Receiver::sack_from(Psn base) const {
  const auto lowest = [](std::int32_t count) {
    return count >= sack_span ? ~std::uint64_t{0} : (std::uint64_t{1} << std::max(count, 0)) - 1;
  };
  const unsigned shift = base.value() % 64;
  const std::uint64_t ring = word_of(base) >> shift | (shift == 0 ? 0 : word_of(base + 64) << (64 - shift));
  // Past the window the ring holds other PSNs' bits.
  return (ring & lowest(first_missing_ + widest_window - base)) | lowest(first_missing_ - base);
}

Outgoing Receiver::make_ack(PdcIds ids, Time now) {
  const Psn cack = cumulative();
  // The SACK starts as low as it can and still cover the newest packet, so that it repeats what a lost ACK said.
  const Psn named = probe_ ? probe_->sack_base + (sack_span - 1) : latest_.psn;
  Psn base = std::max(unreported_ ? unreported_->high : named, named) - (sack_span - 1);
  if (unreported_) base = std::min(base, unreported_->low);
  base = std::clamp(base, cack + 1, cack + window_);

  const std::int64_t service = (now - latest_at_) / service_time_unit;
  Outgoing ack{.pds = {.type = PdsType::ack_cc}, .entropy = latest_.entropy};
  Pds& pds = ack.pds;
  pds.marked = latest_.marked;
  pds.resent = latest_.resent;
  pds.probe = probe_.has_value();
  pds.request = held_ ? TargetRequest::clear : TargetRequest::none;
  pds.psn = cack;
  pds.offset = static_cast<std::int16_t>(probe_ ? probe_->opaque : latest_.psn - cack);
  pds.source = ids.local;
  pds.destination = ids.remote;
  pds.window_steps = static_cast<std::uint8_t>(window_ / window_step);
  pds.sack = sack_from(base);
  pds.sack_offset = static_cast<std::int16_t>(pds.sack == 0 ? 0 : base - cack);
  pds.service_time = static_cast<std::uint16_t>(std::min<std::int64_t>(service, service_time_too_long));
  pds.received = Units{} + units_for(received_);
  pds.out_of_order = out_of_order_;

  ack_due_ = never;
  urgent_ = false;
  unacknowledged_ = {};
  unreported_.reset();
  probe_.reset();
  return ack;
}

Outgoing nack_of(const Received& packet, NackCode code, PdcId local) {
  return {.pds = {.type = PdsType::nack,
                  .marked = packet.is_marked(),
                  .resent = packet.pds.resent,
                  .nack_code = code,
                  .psn = packet.pds.psn,
                  .source = local,
                  .destination = packet.pds.source},
          .entropy = packet.entropy};
}

Outgoing nack_of_trimmed(const Received& packet, PdcId local) {
  const bool at_last_hop = packet.traffic_class.dscp() == dscp::trimmed_at_last_hop;
  return nack_of(packet, at_last_hop ? NackCode::trimmed_at_last_hop : NackCode::trimmed, local);
}

}  // namespace weft::uet
