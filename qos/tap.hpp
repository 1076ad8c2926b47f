#pragma once

#include <memory>
#include <vector>

#include "packet/drop.hpp"
#include "packet/packet.hpp"

namespace weft {

/// One shard's part of a capture. It runs on the packet path, so it must never wait.
class Tap {
 public:
  enum class Point : std::uint8_t { received, sent, dropped };

  struct Sighting {
    Time time;
    PortId port = 0;
    Point point = Point::received;
    Drop reason{};  // why the frame was dropped, if it was
  };

  virtual ~Tap() = default;
  virtual void see(const Sighting& sighting, const Packet& packet) = 0;
};

using Taps = std::vector<std::shared_ptr<Tap>>;

}  // namespace weft
