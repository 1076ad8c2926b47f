#pragma once

#include <array>

#include "pipeline/features/edge_uet/uet_link.hpp"
#include "transport/uet/paths.hpp"

namespace weft::edge {

/// Learns who is at one peer's address now, and how far away. A round of hellos goes over many paths in the control
/// class, so their round trips are those of an unloaded network even when it is loaded.
class HelloProtocol {
 public:
  enum class News : std::uint8_t { none, same_peer, restarted };

  /// Sends a round of hellos.
  void greet(UetLink& link, PeerId peer, const uet::PathChooser& paths, Time now);
  News on_welcome(const uet::Ses& welcome, Time now);
  /// Goes back to frequent rounds.
  void hurry() { interval_ = {}; }

  /// When the next round should go, if there is still a reason for one.
  Time next_round() const { return next_round_; }
  bool has_met() const { return born_by_ != long_ago; }
  std::uint32_t incarnation() const { return incarnation_; }
  /// A time by which the peer's present incarnation had started, and any earlier one had gone.
  Time born_by() const { return born_by_; }
  /// When the latest hello that the peer answered was sent.
  Time answered_for() const { return answered_for_; }
  /// The round trip of the longest path.
  Duration round_trip() const { return std::ranges::max(round_trips_); }

 private:
  static constexpr unsigned paths_tried = 16;

  std::array<Duration, paths_tried> round_trips_{};
  Duration interval_{};
  Time next_round_ = long_ago;
  Time born_by_ = long_ago;
  Time answered_for_ = long_ago;
  std::uint32_t incarnation_ = 0;
  unsigned first_path_ = 0;
  bool awaits_welcome_ = false;
};

/// The answer to a hello. The answering switch keeps no state for it.
uet::Outgoing welcome_for(const uet::Received& hello, std::uint32_t incarnation, Duration uptime);

}  // namespace weft::edge
