#pragma once

#include <optional>

#include "config/switch_config.hpp"

namespace weft {

// Where the presets put RoCE, and UET's requests.
inline constexpr Priority roce_priority = 3;
inline constexpr Priority uet_priority = 1;
/// The speed that a port without one is taken to have, wherever a formula needs one.
inline constexpr Rate default_nominal_speed = gbps(10);

Rate read_speed(const Setting& setting);

/// Checks a switch's `qos` map, the parts that no port uses included.
void check_switch_qos(const Setting& qos);

/// What a port's defaults follow from.
struct PortTraits {
  std::optional<Rate> speed{};
  Duration delay{};
  const char* usual_preset = "roce";
};

/// Applies the preset, the switch's settings, those for the port's speed, and the port's own. Either may be null.
PortQos read_port_qos(const Setting* of_switch, const Setting* of_port, const PortTraits& port);

}  // namespace weft
