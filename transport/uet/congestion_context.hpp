#pragma once

#include <optional>

#include "transport/uet/credit.hpp"
#include "transport/uet/nscc.hpp"
#include "transport/uet/paths.hpp"

namespace weft::uet {

/// How a sender behaves toward every peer.
struct SenderSettings {
  std::optional<NsccTuning> nscc = NsccTuning{};
  bool credit = false;
  Spraying spraying = Spraying::reps;
  bool recycles_every_path = false;  // REPS hears of each packet acknowledged, not only of the one that an ACK names
  Duration min_timeout{};            // it is otherwise 8 base round trips
  unsigned retries = 5;              // a silence fails a connection once it outlasts this many doublings of the timeout
  Duration patience{};               // and this time
  Duration refusal_limit =
      Duration::max();            // one packet that has been refused many times, over this long, fails it too
  bool waits_for_buffer = false;  // a receiver's want of buffer is flow control, which may last for any time
};

constexpr Duration doubled(Duration span, unsigned times) {
  constexpr unsigned max_doublings = 6;
  return span * (1 << std::min(times, max_doublings));
}

/// A CCC: what all the connections to one peer share. Sizes are nominal.
class CongestionContext {
 public:
  /// The settings must outlive it.
  CongestionContext(const Network& network, const SenderSettings& settings, std::uint64_t seed);
  void rescale(const Network& network);

  const Network& network() const { return network_; }
  const SenderSettings& settings() const { return settings_; }
  PathChooser& paths() { return paths_; }
  bool can_change_path() const { return settings_.spraying != Spraying::single; }
  /// Null without RCCC.
  Credit* credit() { return credit_ ? &*credit_ : nullptr; }

  Bytes window() const;
  bool has_window() const { return in_flight_ + network_.mtu <= window(); }
  bool may_send() const { return has_window() && (!credit_ || credit_->unspent() > Bytes{}); }

  void on_sent(Bytes size);
  void on_ack(const AckSample& ack, Time now);
  void on_trim(Bytes size, bool at_last_hop, Time now);
  void on_loss(Bytes size);
  /// These bytes left the network, and that says nothing about it.
  void forget(Bytes size) { in_flight_ -= size; }

  Duration latest_round_trip() const { return latest_round_trip_; }
  /// How long after it was sent a packet is taken for lost, once a later one has arrived.
  Duration reordering_limit() const { return latest_round_trip_ + spread_; }
  /// The same when none has.
  Duration timeout() const;
  /// A packet that was taken for lost had only been slow.
  void on_needless_resend(Duration round_trip);
  void on_needed_resend();

  /// A poll is a control packet that asks for an answer. These take how many in a row have brought nothing.
  Duration wait_after_polls(unsigned count) const;
  bool are_polls_spent(unsigned count) const { return count > std::max(settings_.retries, quick_polls_); }

  /// A packet with this entropy was answered in time, and with no mark. A reply echoes it, so it works both ways.
  void on_proven(Entropy entropy);
  void on_timeout(Entropy entropy, Time now);
  /// The latest that was proven, unless a packet has timed out on it since.
  std::optional<Entropy> proven_path() const { return proven_; }

 private:
  Duration min_spread() const { return 2 * network_.base_rtt + ack_delay(network_.base_rtt); }

  const SenderSettings& settings_;
  Network network_;
  std::optional<Nscc> nscc_;
  std::optional<Credit> credit_;
  PathChooser paths_;
  Bytes in_flight_;
  Duration latest_round_trip_;
  Duration spread_;             // how much slower than another a path can be
  Duration late_round_trip_{};  // of a packet that was given up too soon, until one is next measured in time
  unsigned quick_polls_;
  std::optional<Entropy> proven_;
  bool has_round_trip_ = false;
  bool has_timed_out_ = false;  // since a path was last proven
};

}  // namespace weft::uet
