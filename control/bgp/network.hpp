#pragma once

#include "control/bgp/route.hpp"
#include "pipeline/layout.hpp"

namespace weft::bgp {

/// A peer's index in the settings.
using PeerId = std::uint16_t;

struct ConnectionId {
  PeerId peer = 0;
  std::uint32_t serial = 0;
  auto operator<=>(const ConnectionId&) const = default;
};

/// Carries a speaker's byte streams. It tells the speaker what becomes of them later, never from within these calls.
class Network {
 public:
  virtual ~Network() = default;

  virtual void dial(ConnectionId connection, const IpAddress& address) = 0;
  /// Whether the connection takes more bytes. After a false result, the network advances the speaker once there is
  /// room.
  virtual bool has_room(ConnectionId connection) const = 0;
  virtual void send(ConnectionId connection, ByteView bytes) = 0;
  /// Closes a connection. What was sent may still go out, and the speaker hears nothing more of it.
  virtual void close(ConnectionId connection) = 0;

  /// Takes an IP packet of one of the streams, which came in by the switch's own ports.
  virtual void deliver(InterfaceId interface, ByteView packet) = 0;
};

}  // namespace weft::bgp
