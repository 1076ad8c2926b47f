#pragma once

#include <algorithm>
#include <array>

#include "base/units.hpp"
#include "net/address.hpp"

// What the device says of itself, through the verbs and in /sys alike.
namespace weft::verbs {

inline constexpr const char* device_name = "weft0";
inline constexpr const char* device_folder = "/sys/class/infiniband/weft0";
/// A file in the device's folder with the name of the hub's socket, for a program that has lost its environment.
inline constexpr const char* hub_file = "weft_hub";
/// IBV_PORT_CM_SUP and IBV_PORT_IP_BASED_GIDS.
inline constexpr std::uint32_t port_capabilities = 1 << 16 | 1 << 26;

inline std::uint64_t guid_for(MacAddress mac) { return load<Be64>(&IpAddress::link_local_for(mac).ipv6()[8]); }

/// The verbs know only InfiniBand's widths and speeds.
struct SpeedCode {
  Rate payload_rate;
  std::uint8_t width;
  std::uint8_t speed;
  const char* text;  // as in /sys
};

/// The nearest InfiniBand speed at or above the link's, since UCX would prefer TCP on an interface that seemed faster
/// than the device.
inline const SpeedCode& speed_code_for(Rate speed) {
  static constexpr std::array<SpeedCode, 10> codes{{{gbps(2), 1, 1, "2.5 Gb/sec (1X SDR)"},
                                                    {gbps(4), 1, 2, "5 Gb/sec (1X DDR)"},
                                                    {gbps(10), 1, 4, "10 Gb/sec (1X QDR)"},
                                                    {gbps(25), 1, 32, "25 Gb/sec (1X EDR)"},
                                                    {gbps(40), 2, 4, "40 Gb/sec (4X QDR)"},
                                                    {gbps(50), 1, 64, "50 Gb/sec (1X HDR)"},
                                                    {gbps(100), 2, 32, "100 Gb/sec (4X EDR)"},
                                                    {gbps(200), 2, 64, "200 Gb/sec (4X HDR)"},
                                                    {gbps(400), 2, 128, "400 Gb/sec (4X NDR)"},
                                                    {gbps(800), 4, 128, "800 Gb/sec (8X NDR)"}}};
  return *std::ranges::lower_bound(codes.begin(), codes.end() - 1, speed, {}, &SpeedCode::payload_rate);
}

}  // namespace weft::verbs
