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
  Duration least_timeout{};          // it is otherwise 8 base round trips
  unsigned retries = 5;              // a connection fails once a packet has been lost this many times more
  Duration patience{};               // and has waited this long
};

/// A CCC: what all the connections to one peer share. Sizes are nominal.
class CongestionContext {
 public:
  /// The settings must outlive it.
  CongestionContext(const Network& network, const SenderSettings& settings, std::uint64_t seed);
  void rescale(const Network& network);

  const Network& network() const { return network_; }
  const SenderSettings& settings() const { return settings_; }
  PathChooser& paths() { return paths_; }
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

 private:
  Duration least_spread() const { return 2 * network_.base_rtt + ack_delay(network_.base_rtt); }

  const SenderSettings& settings_;
  Network network_;
  std::optional<Nscc> nscc_;
  std::optional<Credit> credit_;
  PathChooser paths_;
  Bytes in_flight_;
  Duration latest_round_trip_;
  Duration spread_;  // how much slower than another a path can be
};

}  // namespace weft::uet
