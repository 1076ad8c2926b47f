#pragma once

#include <string>
#include "base/units.hpp"

// Tells systemd how a switch is doing, by sd_notify(3). Without $NOTIFY_SOCKET these do nothing.
namespace weft {

/// Says that the switch waits for a port's device, and asks for `timeout` more time to start.
void notify_waiting_for(const std::string& port, Duration timeout);
void notify_ready();
void notify_reloading();
void notify_stopping();

}  // namespace weft
