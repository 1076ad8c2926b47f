#pragma once

#include "control/control_parts.hpp"
#include "control/lldp/message.hpp"

namespace weft::lldp {

/// Tells each port's neighbours who the switch is and how the port is set up, and keeps what they say of themselves.
class Agent {
 public:
  static constexpr std::size_t max_per_port = 8;

  struct Neighbor {
    Message message;
    Time expires;
    std::vector<std::string> disagreements{};
  };

  explicit Agent(const ControlParts& parts);

  /// Takes a changed plan.
  void reconfigure(Time now);
  void on_link(PortId port, Time now);
  /// Takes a neighbour's LLDP frame. Returns false if the frame is malformed.
  bool take(PortId port, ByteView frame, Time now);

  void advance(Time now);
  Time next_deadline() const { return next_; }

  const std::vector<Neighbor>& neighbors(PortId port) const { return ports_[port].neighbors; }

 private:
  struct Port {
    std::vector<Neighbor> neighbors;
    std::optional<Message> last_sent;
    Time transmit_at = long_ago;
    Time last_sent_at = long_ago;
    Time quiet_until = long_ago;  // until when the log says nothing of this port
    unsigned quick_repeats = 0;
  };

  Message own_message(PortId port) const;
  bool speaks(PortId port) const;
  void transmit(PortId port, Time now);
  void transmit_soon(PortId port, Time now);
  void compare(PortId port, Neighbor& neighbor, Time now);
  void note(PortId port, const Neighbor& neighbor, const std::string& what, bool is_logged = false);

  ControlParts parts_;
  MacAddress chassis_;
  std::vector<Port> ports_;
  Time next_ = long_ago;
};

}  // namespace weft::lldp
