#pragma once

#include "config/keys/table.hpp"
#include "config/switch_config.hpp"

namespace weft {

const keys::Table& switch_qos_keys();
const keys::Table& port_qos_keys();

/// Takes the buffer's size from a switch's `qos`, and checks all of that map, even the parts that no port uses.
void read_switch_qos(const Setting& qos, SwitchConfig& config);

/// Applies the preset, the switch's settings, those for the port's speed, and the port's own. Either setting may be
/// null. `qos` comes with the port's speed and delay, and with the preset to use if no setting names one.
void read_port_qos(const Setting* of_switch, const Setting* of_port, PortQos& qos);

Json show_switch_qos(const QosPlan& plan);
/// `in_effect` is the port's profile in the layout, where the sizes have been worked out.
Json show_port_qos(const PortQos& qos, const PortProfile& in_effect);

}  // namespace weft
