#pragma once

#include "config/switch_config.hpp"

// The QoS that a port has before its file changes any of it.
namespace weft {

// The priorities that the presets give to RoCE and to UET's requests.
inline constexpr Priority roce_priority = 3;
inline constexpr Priority uet_priority = 1;
/// The speed that a port without one is taken to have, wherever a formula needs one.
inline constexpr Rate default_nominal_speed = gbps(10);
inline constexpr unsigned default_weight = 50;

inline const std::array<std::string, 4> preset_names{"roce", "uet", "lossy", "infiniband"};

/// Sets up the priorities as `qos.preset` has them. The port's nominal speed, delay and base RTT must be known.
void apply_preset(PortQos& qos);

EcnCurve default_ecn(Rate speed);
WatchdogTimes default_watchdog(Rate speed);
/// The bandwidth-delay product (BDP), which UET's thresholds are shares of.
Bytes bandwidth_delay(const PortQos& qos);

}  // namespace weft
