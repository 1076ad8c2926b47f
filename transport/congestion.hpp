#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/serial_number.hpp"
#include "base/units.hpp"
#include "transport/telemetry.hpp"

// What every congestion control has in common.
namespace weft {

/// What one acknowledgement tells a sender.
struct Acknowledged {
  Bytes size;
  std::optional<Duration> round_trip;  // none after a retransmission, which makes it ambiguous
};

/// A packet that gathers telemetry along a flow's path.
struct Probe {
  using Number = SerialNumber<24>;

  Number number;
  std::size_t hops = 0;  // that it has room for
};

/// The longest way between two hosts of an idle fabric.
struct LongestPath {
  Duration round_trip{};
  std::size_t switches = 0;
};

/// Decides how fast one flow may send. It has no clock: each call brings its timers up to `now`.
class CongestionControl {
 public:
  static constexpr Bytes no_window{std::numeric_limits<std::int64_t>::max()};

  virtual ~CongestionControl() = default;

  virtual void on_sent(Bytes /*wire_size*/, Time /*now*/) {}
  virtual void on_ack(const Acknowledged& /*ack*/, Time /*now*/) {}
  virtual void on_cnp(Time /*now*/) {}
  virtual void advance(Time /*now*/) {}

  /// The probe to send behind the packet that has just left, if any.
  virtual std::optional<Probe> probe_after_packet(Time /*now*/) { return {}; }
  virtual void on_telemetry(Probe::Number /*probe*/, std::span<const telemetry::Hop> /*hops*/, Time /*now*/) {}

  /// When the rate or the window will next change with no news from the network.
  virtual Time next_change() const { return never; }
  /// In bits on the wire.
  virtual Rate rate() const = 0;
  /// The most payload that may be unacknowledged.
  virtual Bytes window() const { return no_window; }
};

/// A parameter's variable, and the range that users may set it in.
template <typename Quantity>
struct Bounded {
  Quantity* value;
  Quantity min;
  Quantity max;
};

/// A parameter that users may set, and where it is kept.
struct CongestionKey {
  std::string name;
  std::string help;  // one line, for the JSON Schema and the manual's reference
  std::variant<Bounded<Duration>, Bounded<Rate>, Bounded<Bytes>, Bounded<double>, Bounded<std::int64_t>, bool*> target;
};

/// How a receiver answers marks with congestion notification packets.
struct Notification {
  Duration interval{};     // the least time between two for one flow
  std::int64_t dscp = 48;  // NVIDIA's default

  bool operator==(const Notification&) const = default;
};

/// A congestion control with its parameters, for one link speed. It makes each flow's control, and outlives them.
class CongestionScheme {
 public:
  virtual ~CongestionScheme() = default;

  virtual std::string name() const = 0;
  /// Empty for a scheme that has no variants.
  virtual std::string variant() const { return {}; }
  virtual std::vector<CongestionKey> keys() { return {}; }
  /// Throws InputError when the parameters contradict each other.
  virtual void check() const {}
  /// Whether its controls send probes. A lab then has its switches fill them in, and calls fit() before any is made.
  virtual bool needs_telemetry() const { return false; }
  virtual void fit(const LongestPath& /*path*/) {}

  /// Null when flows are to send at the link's speed.
  virtual std::unique_ptr<CongestionControl> make_control() const = 0;
  /// Nothing when receivers send no CNPs.
  virtual std::optional<Notification> notification() const { return {}; }
};

}  // namespace weft
