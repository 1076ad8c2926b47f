#pragma once

#include <optional>
#include <vector>

#include "net/address.hpp"
#include "transport/scheme_settings.hpp"
#include "transport/uet/paths.hpp"

namespace weft {

/// What a switch's configuration fixes about the edge transport.
struct Overlay {
  /// PDS (12 bytes), SES (20) and the CRC (4) take the place of VXLAN's header (8).
  static constexpr std::size_t beyond_vxlan = 28;
  /// The speed that the congestion scheme's keys are read for. Each peer's control is told that peer's real speed.
  static constexpr Rate line_rate = gbps(100);
  static constexpr const char* default_scheme = "nscc";

  std::vector<IpAddress> peers;           // that the file lists
  std::size_t max_peers = 0;              // with those that EVPN may add, and those below
  std::vector<IpAddress> former_peers{};  // that it listed earlier, and that keep their places
  uet::Spraying spraying = uet::Spraying::reps;
  std::optional<SchemeSettings> congestion;  // empty for NSCC with its defaults
  std::optional<Duration> base_rtt;          // it is otherwise measured
  std::optional<Bytes> buffer;
  Duration min_rtt{};             // of a measured one
  Duration expected_rtt{};        // for sizes that must be fixed before one is measured
  std::uint32_t incarnation = 0;  // a change of configuration that gives it another starts the transport again
};

}  // namespace weft
