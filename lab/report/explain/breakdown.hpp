#pragma once

#include <optional>
#include <vector>

#include "lab/report/explain/bottlenecks.hpp"

namespace weft::lab {

/// Where the time of one flow went, or that of a job whose messages wait for one another. The parts add up to `taken`.
struct Breakdown {
  /// Time that a bottleneck needed for the useful bytes of all its flows, beyond the parts before this one.
  struct Part {
    Duration time{};
    BottleneckId place = 0;
  };

  FlowId first_flow = 0;
  FlowId end_flow = 0;
  std::optional<JobId> job{};
  Interval life{};
  Duration taken{};

  Duration demand{};  // time for its hops, its computing, and the load on its senders' own links
  Part incast{};      // time shared at a receiver's link
  Part topology{};    // time shared between switches, where no routing could have avoided it
  Part collision{};   // time shared on a wire that ECMP chose
  Duration detour{};  // time that dead links added to `topology` and `collision`
  Duration excess{};  // time in which no link that it needs was busy with useful bytes at full speed

  // The next three members are parts of `excess`.
  Duration reordering{};  // time in which receivers waited for gaps to fill, before taking them for losses
  Duration recovery{};    // time spent on timeouts and retransmissions
  Part distance{};        // time on a wire that is longer than the whole of the best path

  Duration latency{};    // the part of `demand` that is no link's load
  Duration computing{};  // the part of `latency` in which a job had nothing to send
  Duration ack_lag{};    // how far delivery may seem to trail sending, with nothing wrong
  Duration round_trip{};
  Duration held{};              // time that its worst hop was paused or waited for credits
  std::uint32_t transfers = 0;  // the largest number of transfers on one of its flows
  std::uint64_t frames = 0;
  std::uint64_t retransmits = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t cnps = 0;
  bool gave_up = false;  // one of its flows failed or was stuck
  bool is_done = true;

  Duration sharing() const { return incast.time + topology.time + collision.time + detour; }
};

struct Breakdowns {
  std::vector<Breakdown> all;
  std::vector<std::uint32_t> of_flow;  // an index in `all`, or no_id for a flow that never started

  std::size_t index_of(const Breakdown& breakdown) const { return static_cast<std::size_t>(&breakdown - all.data()); }
};

Breakdowns break_down(const Evidence& evidence, const Bottlenecks& bottlenecks);

/// A name such as "flow 3 (h0 to h4)", or a job's name.
std::string name_of(const Evidence& evidence, const Breakdown& breakdown);

}  // namespace weft::lab
