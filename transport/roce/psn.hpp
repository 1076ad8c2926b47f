#pragma once

#include "base/serial_number.hpp"

namespace weft::roce {

/// A packet sequence number.
using Psn = SerialNumber<24>;

}  // namespace weft::roce
