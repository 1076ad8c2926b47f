#pragma once

#include "qos/profile.hpp"

namespace weft {

/// The buffer for all that can still arrive on one lossless priority after the decision to pause it.
Bytes link_headroom(const PortProfile& port);

/// What a live port needs on top of that, since software is slower to obey a pause than any cable.
Bytes reaction_headroom(const PortProfile& port, Duration reaction);

}  // namespace weft
