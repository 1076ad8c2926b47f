#pragma once

#include <map>
#include <string>

#include "base/units.hpp"
#include "transport/roce/headers.hpp"

namespace weft::verbs {

/// The RoCE packets that have gone one way on a host's link.
struct RoceCounters {
  std::uint64_t packets = 0;
  Bytes bytes;    // the size of the whole frames
  Bytes payload;  // programs' data, repeats included; the connection manager's messages count as none
  std::uint64_t ecn_marked = 0;
  std::uint64_t cnps = 0;
  std::uint64_t sequence_naks = 0;
  std::uint64_t rnr_naks = 0;
  std::uint64_t write_requests = 0;
  std::uint64_t read_requests = 0;
  std::uint64_t atomic_requests = 0;

  void count(ByteView frame, IpView ip, const roce::Bth& bth);
};

struct HostCounters {
  std::uint64_t programs = 0;  // the programs that are connected now
  std::uint64_t frames_sent = 0;
  std::uint64_t frames_received = 0;
  /// Frames for a queue pair that is not there or has failed, as when a program ends with work under way.
  std::uint64_t frames_unclaimed = 0;
  std::uint64_t retransmits = 0;
  std::uint64_t timeouts = 0;
  std::uint64_t pauses_received = 0;
  std::uint64_t times_link_went_down = 0;
  RoceCounters roce_sent;
  RoceCounters roce_received;
  Bytes kernel_bytes_received;  // in frames that are neither RoCE nor pauses, such as TCP's
  std::map<std::string, std::uint64_t> drops;
};

}  // namespace weft::verbs
