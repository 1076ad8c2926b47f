#pragma once

#include <cstdint>

#include "net/ip.hpp"

namespace weft::roce {

// Both functions need a whole, well-formed packet that has room for a BTH and an ICRC.

/// The invariant CRC, which leaves out the fields that switches change. It is little-endian on the wire.
std::uint32_t icrc_of(IpView ip);
bool icrc_is_valid(IpView ip);

}  // namespace weft::roce
