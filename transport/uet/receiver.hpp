#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "transport/uet/frame.hpp"

namespace weft::uet {

/// The two ends' names for a connection.
struct PdcIds {
  PdcId local = 0;
  PdcId remote = 0;  // zero until the target has answered
};

/// The receiving half of a connection: which PSNs have arrived, and when and how to say so.
class Receiver {
 public:
  static constexpr std::int32_t widest_window = 4096;

  enum class PsnStatus : std::uint8_t { fresh, duplicate, beyond_window };

  /// The window is a multiple of window_step.
  Receiver(Psn start, std::int32_t window) : first_missing_{start}, window_{window} {}

  PsnStatus status_of(Psn psn) const {
    if (psn == first_missing_ && !held_) return PsnStatus::fresh;
    if (psn - cumulative() > window_ || cumulative() - psn > 2 * widest_window) return PsnStatus::beyond_window;
    return psn < first_missing_ || (word_of(psn) & bit_of(psn)) != 0 ? PsnStatus::duplicate : PsnStatus::fresh;
  }
  Psn first_missing() const { return first_missing_; }

  /// Takes a packet that is fresh or a duplicate. Its ACK may wait for `delay`, unless it asks not to.
  void accept(const Received& packet, Time now, Duration delay) {
    const Pds& pds = packet.pds;
    if (pds.psn == first_missing_ && out_of_order_ == 0 && !held_ && !urgent_) [[likely]] {
      // The cumulative ACK will say all that there is to say.
      first_missing_ += 1;
      count(nominal_size(packet.udp_length));
      unreported_.reset();
      latest_ = Named::of(packet);
      latest_at_ = now;
    } else {
      accept_among_gaps(Named::of(packet), nominal_size(packet.udp_length), pds.ack_request, now);
    }
    urgent_ = urgent_ || pds.resent || packet.is_marked();
    const bool prompt = urgent_ || pds.ack_request || pds.syn || unacknowledged_ >= bytes_per_ack;
    ack_due_ = std::min(ack_due_, prompt ? now : now + delay);
  }
  /// The next ACK answers this control packet, which has no PSN of its own.
  void answer(const Received& packet, Time now);
  /// The cumulative ACK stays below a PSN whose response is kept, since passing it would say that all went well.
  void hold_below(std::optional<Psn> psn) { held_ = psn; }

  Time ack_due() const { return ack_due_; }
  /// Whether the ACK must be made before another packet is accepted, or something would go unsaid.
  bool ack_is_urgent() const { return urgent_; }
  /// An ACK_CC for the latest packet, with all that has arrived since the last.
  Outgoing make_ack(PdcIds ids, Time now);

 private:
  static constexpr Bytes bytes_per_ack{16 * 1024};
  static constexpr Bytes min_counted{1024};

  /// What an ACK echoes of the packet that it names.
  struct Named {
    Psn psn;
    Entropy entropy = 0;
    bool marked = false;
    bool resent = false;

    static Named of(const Received& packet) {
      return {packet.pds.psn, packet.entropy, packet.is_marked(), packet.pds.resent};
    }
  };
  struct Probe {
    std::uint16_t opaque;
    Psn sack_base;
  };
  struct Span {
    Psn low;
    Psn high;
  };

  Psn cumulative() const { return std::min(held_.value_or(first_missing_), first_missing_) - 1; }
  std::uint64_t& word_of(Psn psn) { return arrived_[psn.value() / 64 % arrived_.size()]; }
  std::uint64_t word_of(Psn psn) const { return arrived_[psn.value() / 64 % arrived_.size()]; }
  static std::uint64_t bit_of(Psn psn) { return std::uint64_t{1} << psn.value() % 64; }
  void record(Psn psn);
  void count(Bytes size) {
    received_ += size;
    unacknowledged_ += std::max(size, min_counted);
  }
  void accept_among_gaps(Named packet, Bytes size, bool asks_for_ack, Time now);
  void name(Named packet, Time now);
  std::optional<Span> unreported_with(Psn psn) const;
  std::uint64_t sack_from(Psn base) const;

  Psn first_missing_;
  std::int32_t window_;
  std::uint16_t out_of_order_ = 0;
  std::optional<Psn> held_;
  std::optional<Psn> awaited_;  // a packet that asked for an ACK, and arrived above a hole
  Bytes received_;
  Bytes unacknowledged_;
  Time ack_due_ = never;
  bool urgent_ = false;

  Named latest_;                // the packet that the next ACK names
  std::optional<Probe> probe_;  // set when that packet is a probe, until it is answered
  Time latest_at_{};
  std::optional<Span> unreported_;  // the packets before `latest_` that no ACK has reported

  std::array<std::uint64_t, widest_window / 64> arrived_{};  // a ring with one bit for each PSN above `first_missing_`
};

/// The NACK of a packet. It copies the entropy, the mark and the retransmission flag.
Outgoing nack_of(const Received& packet, NackCode code, PdcId local = 0);
/// The NACK of a packet that arrived trimmed.
Outgoing nack_of_trimmed(const Received& packet, PdcId local);

}  // namespace weft::uet
