#pragma once

#include <map>
#include <vector>

#include "base/units.hpp"
#include "transport/roce/frame.hpp"

namespace weft::nic {

/// Keeps the packets of one stream that came too early, as a NIC made for adaptive routing does.
class Resequencer {
 public:
  bool empty() const { return early_.empty(); }
  const roce::Headers& first() const { return early_.begin()->second.packet.headers; }
  /// When the wait for the gap in front of the first packet began; `never` when there is no wait.
  Time waiting_since() const { return waiting_since_; }

  /// Returns false when there is no room.
  bool keep(const roce::Received& packet, std::size_t max_packets, Time now) {
    if (early_.size() >= max_packets) return false;
    if (early_.empty()) waiting_since_ = now;
    Early& early = early_[packet.headers.psn] = {packet, {}};
    early.packet.ip = {};
    if (packet.payload == nullptr) return true;
    early.payload.reserve(packet.payload_size + 1);  // so that even an empty payload has an address
    early.payload.assign(packet.payload, packet.payload + packet.payload_size);
    early.packet.payload = early.payload.data();
    return true;
  }

  /// Gives the first packet to `take(const roce::Received&)`.
  void take_first(Time now, auto take) {
    const auto first = early_.extract(early_.begin());
    waiting_since_ = early_.empty() ? never : now;
    take(first.mapped().packet);
  }

  /// Ends the wait for the gap, so that each gap is reported as a loss only once.
  const roce::Received& give_up() {
    waiting_since_ = never;
    return early_.begin()->second.packet;
  }

 private:
  struct Early {
    roce::Received packet;
    std::vector<std::uint8_t> payload;
  };

  std::map<roce::Psn, Early> early_;
  Time waiting_since_ = never;
};

}  // namespace weft::nic
