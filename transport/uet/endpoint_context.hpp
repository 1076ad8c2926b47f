#pragma once

#include <variant>
#include <vector>

#include "transport/roce/fifo.hpp"
#include "transport/uet/work.hpp"

namespace weft::uet {

/// A read this short is answered in its ACK.
inline constexpr std::size_t longest_inline_read = 16;

/// A response that rides in an ACK.
struct Response {
  NextHeader next = NextHeader::none;
  Ses ses{};
  std::array<std::uint8_t, longest_inline_read> data{};
};

/// What the parts of one endpoint share.
struct EndpointContext {
  struct Reply {
    Envelope envelope;
    Outgoing packet;
    std::array<std::uint8_t, longest_inline_read> data{};
  };
  struct Drained {};
  /// An event for the observer. It waits until the state machines are at rest.
  struct Notice {
    PdcId connection = 0;
    std::variant<Completion, Drained, Arrival> news;
  };

  void reply(const Reply& added) {
    constexpr std::uint32_t max_waiting = 1 << 16;
    if (replies.size() < max_waiting) replies.push(added);
  }

  const EndpointProfile profile;
  Memory& memory;
  Observer& observer;
  std::uint8_t back_pressure = 0;
  Random random{profile.seed};
  ControlPool controls{};
  Scoreboard::Pool sent_packets{};
  roce::Fifo<Reply> replies{};
  std::vector<Notice> notices{};
};

}  // namespace weft::uet
