#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "base/serial_number.hpp"
#include "base/units.hpp"
#include "transport/telemetry.hpp"

// One flow's congestion control, and the events that drive it. docs/congestion-control.md is the guide.
namespace weft {

/// The network as one flow meets it. A control scales its constants from these values.
struct NetworkProfile {
  Rate speed;               // of the slower end, where the sender knows both
  Duration base_rtt{};      // of the longest path, unloaded; may be zero without Need::base_rtt
  Bytes mtu;                // a full packet, in the units of the window
  bool trims = true;        // whether switches trim packets instead of dropping them
  bool equal_paths = true;  // whether all of the flow's paths are known to be equally long

  Bytes bdp() const { return speed * base_rtt; }
  /// The window that keeps the path full with room for a queue: 1.5 BDP, and at least one packet.
  Bytes max_window() const { return std::max(3 * bdp() / 2, mtu); }
  bool operator==(const NetworkProfile&) const = default;
};

struct AckEvent {
  Bytes size;                            // newly acknowledged
  std::optional<Duration> round_trip{};  // empty when a retransmission makes the sample ambiguous
  bool marked = false;                   // the ECN echo: a packet that this ACK answers arrived with CE
  Bytes in_flight{};                     // what is still unacknowledged after this ACK
  std::uint8_t back_pressure = 0;        // UET's rcv_cwnd_pend: the receiver asks for a smaller window, in 128ths
  bool restore_window = false;           // UET's restore_cwnd: the receiver's back-pressure has ended
};

struct LossEvent {
  enum class Cause : std::uint8_t {
    dropped,              // inferred from a gap or a timeout
    trimmed,              // a switch cut the packet down to its headers, and the receiver said so
    trimmed_at_last_hop,  // the same, at the port in front of the receiver
  };

  Bytes size;  // that must be sent again
  Cause cause = Cause::dropped;
  Bytes in_flight{};  // what is still unacknowledged, without `size`
};

/// A packet that gathers telemetry along a flow's path.
struct Probe {
  using Number = SerialNumber<24>;

  Number number;
  std::size_t hops = 0;  // the records that the probe has room for
};

/// A rate-based control's inner values, which `weft show flows` prints for a flow at the edge.
struct ControlGauges {
  Rate target;
  double alpha = 0;
};

/// Decides how much one flow may send. Its transport reports events through the `on_` methods, and obeys the three
/// limits that the control sets: a rate, a window and a credit. The limits are plain values, so that reading them for
/// each packet costs no virtual call. This base class sets no limit and ignores every event.
///
/// A control has no clock, does no I/O and does not allocate. Its transport calls advance() before each event.
class CongestionControl {
 public:
  static constexpr Rate no_rate_limit{std::numeric_limits<std::int64_t>::max()};
  /// Half of the range, so that a packet's size can be added to it.
  static constexpr Bytes unlimited{std::numeric_limits<std::int64_t>::max() / 2};

  virtual ~CongestionControl() = default;

  /// The fastest that the flow may send, in bits on the wire.
  Rate rate() const { return rate_; }
  /// The most that may be unacknowledged.
  Bytes window() const { return window_; }
  /// The flow may send a packet while its credit is above zero.
  Bytes credit() const { return credit_; }

  /// When the control's timer expires, which may change a limit; `never` when no timer is set.
  Time next_change() const { return timer_; }
  /// Runs the timer as often as it has expired by `now`, so that a late call gives the same limits as a prompt one.
  void advance(Time now) {
    while (timer_ <= now) on_timer(std::exchange(timer_, never));
  }

  virtual void on_sent(Bytes /*size*/, Time /*now*/) {}
  virtual void on_ack(const AckEvent& /*ack*/, Time /*now*/) {}
  virtual void on_loss(const LossEvent& /*loss*/, Time /*now*/) {}
  virtual void on_cnp(Time /*now*/) {}
  /// The transport has learned more about the network, such as the speed of the far end.
  virtual void on_network_change(const NetworkProfile& /*network*/) {}

  /// The probe to send behind the packet that has just left, if any.
  virtual std::optional<Probe> probe_after_packet(Time /*now*/) { return {}; }
  virtual void on_telemetry(Probe::Number /*probe*/, std::span<const telemetry::Hop> /*hops*/, Time /*now*/) {}

  /// How much more credit to ask the receiver for, when the flow has `backlog` to send.
  virtual Bytes credit_wanted(Bytes /*backlog*/) const { return {}; }
  /// The receiver has granted more credit. `granted` is zero when it has only repeated an earlier grant.
  virtual void on_credit(Bytes /*granted*/, Time /*now*/) {}
  /// No credit has come for a long time. Only a packet's timeout can fail a connection, so the control should allow
  /// one.
  virtual void on_credit_timeout(Time /*now*/) {}

  virtual ControlGauges gauges(Time /*now*/) const { return {rate_}; }

 protected:
  void set_rate(Rate rate) { rate_ = std::max(rate, Rate{1}); }
  void set_window(Bytes window) { window_ = window; }
  void set_credit(Bytes credit) { credit_ = credit; }
  /// Replaces the control's one timer; `never` cancels it.
  void set_timer(Time expiry) { timer_ = expiry; }

  /// `expiry` is the time that the timer was set for, however late the call comes.
  virtual void on_timer(Time /*expiry*/) {}

 private:
  Time timer_ = never;
  Rate rate_ = no_rate_limit;
  Bytes window_ = unlimited;
  Bytes credit_ = unlimited;
};

}  // namespace weft
