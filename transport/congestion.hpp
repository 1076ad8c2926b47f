#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "transport/control_pool.hpp"

// A congestion scheme: the parameters that a file gives an algorithm, and what the algorithm needs in order to run.
namespace weft {

/// Something that a scheme's controls need from the place where they run.
enum class Need : std::uint8_t {
  cnps,         // on_cnp(). Data is sent ECN-capable, and receivers answer marks with CNPs
  trims,        // on_loss() for each trimmed packet
  credit,       // on_credit(), and a credit limit that is obeyed
  telemetry,    // probe_after_packet() and on_telemetry(). A lab has its switches fill in the probes
  round_trips,  // AckEvent::round_trip
  ecn_echo,     // AckEvent::marked. Data is sent ECN-capable, and receivers echo marks in their ACKs
  losses,       // on_loss() for dropped packets
  acks,         // on_ack(), and a window that is obeyed. RoCE hosts then ask for an ACK of every packet
  base_rtt,     // NetworkProfile::base_rtt
};

class Needs {
 public:
  constexpr Needs(std::initializer_list<Need> needs = {}) {
    for (const Need need : needs) bits_ |= bit_of(need);
  }

  constexpr bool has(Need need) const { return (bits_ & bit_of(need)) != 0; }
  /// Whether the scheme listens to ECN marks, by either route.
  constexpr bool has_ecn() const { return has(Need::cnps) || has(Need::ecn_echo); }
  constexpr Needs operator|(Needs other) const {
    other.bits_ |= bits_;
    return other;
  }

 private:
  static constexpr unsigned bit_of(Need need) { return 1U << static_cast<unsigned>(need); }

  unsigned bits_ = 0;
};

/// The longest path between two hosts of an idle fabric.
struct LongestPath {
  Duration round_trip{};
  std::size_t switches = 0;

  bool operator==(const LongestPath&) const = default;
};

/// A parameter's variable, and the range that users may set it in.
template <typename Quantity>
struct Bounded {
  Quantity* value;
  Quantity min;
  Quantity max;
};

/// A parameter that users may set, and where the scheme keeps it.
struct CongestionKey {
  std::string name;
  std::string help;  // one line, for the JSON Schema and the manual's reference
  std::variant<Bounded<Duration>, Bounded<Rate>, Bounded<Bytes>, Bounded<double>, Bounded<std::int64_t>, bool*> target;
};

/// How a receiver answers ECN marks with congestion notification packets (CNPs).
struct Notification {
  Duration interval{};     // the shortest time between two CNPs for one flow
  std::int64_t dscp = 48;  // NVIDIA's default

  bool operator==(const Notification&) const = default;
};

/// A congestion control algorithm with its parameters, for one link speed. The scheme makes each flow's control, and
/// outlives the controls, so they may refer to its parameters.
class CongestionScheme {
 public:
  explicit CongestionScheme(Rate line_rate) : line_rate_{line_rate} {}
  virtual ~CongestionScheme() = default;

  /// The scheme's name in congestion_schemes().
  virtual std::string name() const = 0;
  /// Which set of defaults the scheme started from; empty for a scheme that has only one.
  virtual std::string variant() const { return {}; }
  /// A place that lacks one of these refuses the scheme (transport/congestion_places.hpp).
  virtual Needs needs() const = 0;
  /// Every parameter that is not worked out from the line rate, the variant and the longest path must have a key, since
  /// SchemeSettings rebuilds the scheme from those four.
  virtual std::vector<CongestionKey> keys() { return {}; }
  /// Throws InputError when the parameters contradict each other.
  virtual void check() const {}

  /// Makes one flow's control, with `pool.make<Control>(...)`. Under UET, a flow is all that goes to one peer.
  virtual ControlPtr make_control(const NetworkProfile& network, ControlPool& pool) const = 0;

  Rate line_rate() const { return line_rate_; }
  /// How receivers send CNPs; empty for a scheme that needs none.
  std::optional<Notification> notification() const {
    return needs().has(Need::cnps) ? std::optional{cnp_settings()} : std::nullopt;
  }

  /// Tells the scheme about its fabric, after its keys are read and before any control is made.
  void fit(const LongestPath& path) {
    longest_path_ = path;
    on_fit();
  }
  const LongestPath& longest_path() const { return longest_path_; }
  /// The value for NetworkProfile::base_rtt. A scheme overrides this to let users set it.
  virtual Duration base_rtt() const { return longest_path_.round_trip; }

 private:
  virtual Notification cnp_settings() const { return {}; }
  /// Lets the scheme fill in defaults that follow from longest_path().
  virtual void on_fit() {}

  Rate line_rate_;
  LongestPath longest_path_;
};

}  // namespace weft
