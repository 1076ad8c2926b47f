#pragma once

#include <map>
#include <memory>

#include "transport/uet/endpoint_context.hpp"

namespace weft::uet {

/// Makes one connection's ACKs, with the SES responses that ride in them. A response that is not the default one is
/// kept until the initiator clears it, since its ACK may be lost.
class Acknowledger {
 public:
  /// The PSNs that have arrived. The record is made on first use, since an initiator needs one only to read.
  Receiver& receiver(Psn start, std::int32_t window) {
    if (!receiver_) receiver_ = std::make_unique<Receiver>(start, window);
    return *receiver_;
  }
  /// Forgets every PSN and every response, for a new PDC.
  void reset() {
    receiver_.reset();
    kept_.clear();
  }

  // The calls from here on need receiver(), but for due().
  /// Sets the response of the next ACK, unless the packet that the ACK names has a response that is kept.
  void set_usual_response(const Response& response) { usual_response_ = response; }
  void keep(Psn psn, const Response& response) {
    kept_.emplace(psn, response);
    hold_cumulative_ack();
  }
  bool has_kept(Psn psn) const { return kept_.contains(psn); }
  void clear_up_to(Psn psn) {
    if (kept_.empty()) return;
    kept_.erase(kept_.begin(), kept_.upper_bound(psn));
    hold_cumulative_ack();
  }
  void clear_all() {
    kept_.clear();
    hold_cumulative_ack();
  }

  Time due() const { return receiver_ ? receiver_->ack_due() : never; }
  EndpointContext::Reply make_ack(const Envelope& envelope, PdcIds ids, std::uint8_t back_pressure, Time now) {
    Outgoing ack = receiver_->make_ack(ids, now);
    const auto kept = ack.pds.probe ? kept_.end() : kept_.find(ack.pds.psn + ack.pds.offset);
    const Response& response = kept != kept_.end() ? kept->second : usual_response_;
    ack.pds.back_pressure = back_pressure;
    ack.pds.next = response.next;
    ack.ses = response.ses;
    ack.payload_size = response.ses.payload_length;
    return {envelope, ack, response.data};
  }

 private:
  void hold_cumulative_ack() {
    receiver_->hold_below(kept_.empty() ? std::nullopt : std::optional{kept_.begin()->first});
  }

  std::unique_ptr<Receiver> receiver_;
  std::map<Psn, Response> kept_;
  Response usual_response_;
};

}  // namespace weft::uet
