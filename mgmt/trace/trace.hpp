#pragma once

#include <optional>
#include <string>
#include <vector>

#include "mgmt/show/topics.hpp"

namespace weft {

/// For a frame whose sender neither the request nor the switch can name.
inline constexpr MacAddress made_up_sender{{0x02, 0, 0, 0, 0xff, 0xff}};

/// What became of a frame in one switch.
struct Trace {
  struct Decision {
    std::string stage;
    std::string text;
  };

  std::vector<Decision> decisions;
  std::string outcome;  // sent, sprayed, flooded, held, local or dropped
  std::optional<PortId> exit;
  std::optional<Drop> reason;
  std::vector<std::uint8_t> frame;  // the frame as it leaves
};

/// Takes a frame through the pipeline's own forwarder, with the switch's tables and queues as they stand. Nothing is
/// sent, learned or counted.
Trace trace_frame(const Controller& controller, const SwitchReport& report, PortId ingress, ByteView frame);

Json describe_trace(const Controller& controller, PortId ingress, const Trace& trace);

/// The body of a request for a trace, checked for its keys. These throw InputError.
Json read_trace_request(const std::string& body);
/// The frame that the request gives or describes, as it would come in by that port.
std::vector<std::uint8_t> frame_for(const Json& request, const Controller& controller, PortId ingress);

}  // namespace weft
