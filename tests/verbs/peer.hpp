#pragma once

#include "tests/verbs/rig.hpp"

// `verbs-tests --serve` is the other host's end of the tests that cross the fabric.
namespace weft::test {

inline constexpr std::uint16_t peer_port = 7471;
inline constexpr std::uint32_t arena_size = 3 * 4096;
inline constexpr std::uint32_t window_size = 4096;  // the arena's middle third
inline constexpr std::uint8_t arena_fill = 0x5a;

// A request's private data is a token, which is what each send on that connection must hold. The peer sends it
// back. These tokens ask for something else.
inline constexpr std::uint64_t be_refused = 1;
inline constexpr std::uint64_t be_killed = 2;  // once connected
inline constexpr std::uint64_t finish = 3;

/// What a process holds.
struct Holdings {
  static Holdings now();

  std::uint64_t descriptors;
  std::uint64_t heap_bytes;
};

/// The private data of the peer's reply.
struct Offer {
  std::uint64_t arena;
  std::uint32_t arena_key;   // to read it all
  std::uint32_t window_key;  // to do anything in the window
  std::uint64_t wrong_tokens;
  Holdings holdings;
};

/// Takes the next event, and acknowledges it when it goes.
struct Event {
  explicit Event(rdma_event_channel* channel);
  Event(const Event&) = delete;
  ~Event() { rdma_ack_cm_event(taken); }

  const rdma_cm_event* operator->() const { return taken; }

  rdma_cm_event* taken = nullptr;
};

/// With completion queues and channels of its own.
void add_queue_pair(rdma_cm_id* id);

}  // namespace weft::test
