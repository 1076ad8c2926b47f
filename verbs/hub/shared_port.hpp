#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "net/priority.hpp"
#include "os/descriptor.hpp"
#include "os/poller.hpp"
#include "transport/nic/interface.hpp"
#include "transport/scheme_settings.hpp"
#include "verbs/hub/frame_ring.hpp"
#include "verbs/hub/gid_table.hpp"
#include "verbs/hub/qp_report.hpp"

// What a program's verbs library and its host's hub agree on.
//
// The program claims a slot, connects to the hub and sends a Hello. The answer carries three descriptors: the
// SharedPort's memory, the hub's doorbell and the program's. Each later message is a connection's id and the frame to
// send for it if the program dies, or the id alone when there is none any more.
namespace weft::verbs {

/// The variable that gives a program its hub's name, which /sys has too unless the machine forbade that.
inline constexpr const char* hub_variable = "WEFT_HUB";

/// The programs of one host each have a slot, from 1 up. It is the top byte of their queue pairs' numbers and of their
/// connections' ids.
using Slot = std::uint8_t;
constexpr roce::QpNumber first_qp_of(Slot slot) { return roce::QpNumber{slot} << 16; }
constexpr Slot slot_of_qp(roce::QpNumber number) { return static_cast<Slot>(number >> 16); }
constexpr Slot slot_of_connection(std::uint32_t id) { return static_cast<Slot>(id >> 24); }

// Slots and rdma_cm's listeners are claimed as names of abstract sockets. Those belong to a network namespace, and the
// kernel frees them however their owner ends.
inline std::string slot_claim(Slot slot) { return "weft/slot/" + std::to_string(slot); }
/// The name that a listener on every address of a family claims.
inline std::string listener_claim(std::uint64_t service, Family family) {
  return "weft/service/" + std::to_string(service) + (family == Family::ipv4 ? "/ipv4" : "/ipv6");
}
inline std::string listener_claim(std::uint64_t service, const IpAddress& address) {
  return "weft/service/" + std::to_string(service) + "/" + to_text(address);
}
/// The name claimed for a request that is still being answered when its listener goes. The id is the peer's.
inline std::string request_claim(const IpAddress& peer, std::uint32_t id) {
  return "weft/request/" + to_text(peer) + "/" + std::to_string(id);
}

/// How long ahead of their time, in wall time, a program makes its frames. It keeps a link busy and a flow evenly paced
/// while the program's threads wait for a core.
inline constexpr Duration lookahead = std::chrono::milliseconds{1};

struct PortSettings {
  unsigned interface = 0;  // the interface's index in the host's namespace
  MacAddress mac{};
  Rate speed{};
  std::int64_t dilation = 1;
  roce::Reliability reliability{};  // the largest MTU, and what a program cannot choose
  TrafficClass traffic_class{};     // used when a program asks for the traffic class 0
  bool obeys_pause = true;
  std::array<Priority, dscp_count> by_dscp{};
  SchemeSettings congestion{};
  GidTable gids{};  // as the hub last saw them

  Priority priority_of(ByteView frame) const {
    const IpView ip = IpView::in_frame({const_cast<std::uint8_t*>(frame.data()), frame.size()});
    return ip ? by_dscp[ip.traffic_class().dscp()] : 0;
  }
};

/// The largest RDMA MTU that fits in an interface's, or 0.
std::uint32_t rdma_mtu_within(std::uint32_t mtu);

/// Turns wall time into a link's time, which stands still at `limit` until the thread that runs the link catches up.
struct LinkClock {
  Time origin{};  // in wall time
  Time limit = never;
};

struct SharedPort {
  static constexpr std::size_t outgoing_capacity = std::size_t{2048} * 1024;
  static constexpr std::size_t incoming_capacity = std::size_t{4096} * 1024;
  static constexpr std::size_t report_capacity = std::size_t{256} * 1024;

  PortSettings settings;
  std::atomic<Time> origin;
  std::atomic<Time> limit;
  std::atomic<bool> link_up;
  /// The frames that the program's NIC refused, by their nic::RxStatus.
  std::array<std::atomic<std::uint64_t>, static_cast<std::size_t>(nic::RxStatus::qp_in_error) + 1> drops;

  // Whoever is about to sleep says what it waits for, and the other rings its doorbell once for that.
  alignas(64) std::atomic<std::uint8_t> hub_awaits_frames;  // a bit for each priority
  std::atomic<bool> hub_awaits_room;
  alignas(64) std::atomic<bool> program_awaits_frames;
  std::atomic<std::uint8_t> program_awaits_room;  // a bit for each priority

  PerPriority<FrameRing<outgoing_capacity>> outgoing;
  FrameRing<incoming_capacity> incoming;
  FrameRing<report_capacity> qp_reports;  // each record is a QpReport
};

static_assert(std::atomic<Time>::is_always_lock_free);

/// How much of an outgoing ring a program fills. The hub wakes it when half of that has gone.
constexpr std::size_t outgoing_limit(const PortSettings& settings) {
  const auto bytes = static_cast<std::size_t>((settings.speed * (2 * lookahead / settings.dilation)).count);
  constexpr std::size_t frame = decltype(SharedPort::incoming)::longest;
  return std::clamp(bytes, 4 * frame, SharedPort::outgoing_capacity - 2 * frame);
}

/// With this much in a program's incoming ring, the hub waits until half has gone. The rest of the ring is for frames
/// that come before the hub looks.
constexpr std::size_t incoming_limit(const PortSettings& settings) {
  return std::max(outgoing_limit(settings), SharedPort::incoming_capacity / 4);
}

struct Hello {
  std::uint32_t layout = sizeof(SharedPort) + sizeof(PortSettings);  // tells a library from another build
  std::uint32_t slot = 0;
  std::array<char, 64> program{};  // the program's name, padded with zeros
};

struct Unmap {
  void operator()(SharedPort* port) const;
};
using MappedPort = std::unique_ptr<SharedPort, Unmap>;

FileDescriptor make_port_memory();
/// A child process does not inherit the mapping.
MappedPort map_port(const FileDescriptor& memory);

}  // namespace weft::verbs
