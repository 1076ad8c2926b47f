#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "net/priority.hpp"
#include "transport/roce/work.hpp"
#include "transport/uet/sender.hpp"

// What an endpoint's owner gives it and gets back. Memory is named as it is for RoCE.
namespace weft::uet {

using roce::Extent;
using roce::Memory;

struct Request {
  std::uint64_t id = 0;
  Opcode opcode = Opcode::write;  // write, send or read
  Extent local{};
  std::uint64_t remote_address = 0;
  std::uint64_t remote_key = 0;  // a send's receiver may use these two to choose a buffer
  std::optional<std::uint64_t> immediate{};
};

struct Completion {
  std::uint64_t id = 0;
  ReturnCode code = ReturnCode::ok;  // undeliverable when the connection failed
  std::uint32_t length = 0;
};

/// A write, a send or a datagram that is now whole in the target's memory.
struct Arrival {
  IpAddress from;
  Opcode opcode = Opcode::write;
  Extent place;
  std::optional<std::uint64_t> immediate;
};

class Observer {
 public:
  virtual ~Observer() = default;

  /// Where to put a send or a datagram. This method must not call the endpoint.
  virtual std::optional<Extent> buffer_for(const Ses& /*request*/) { return {}; }

  // The endpoint calls these last of all, and never one inside another. They may call the endpoint.
  /// Completions come in the order of posting.
  virtual void on_completion(PdcId connection, const Completion& completion, Time now) = 0;
  /// At most the profile's `low_water` is still to be sent once. More work posted now leaves with no gap.
  virtual void on_drained(PdcId /*connection*/, Time /*now*/) {}
  virtual void on_arrival(const Arrival& /*arrival*/, Time /*now*/) {}
};

struct EndpointProfile {
  NetworkProfile network;
  const CongestionScheme* congestion = nullptr;  // required, and must outlive the endpoint
  SenderSettings sender{};
  std::uint32_t mtu = 4096;  // the largest payload; both ends of a read must agree on it
  std::int32_t window = window_until_told;
  std::size_t max_connections = 0xffff;
  Duration linger = std::chrono::milliseconds{100};  // how long a closed target stays; longer than any packet lives
  Duration idle_limit = std::chrono::seconds{10};    // the silence after which a target asks for a close
  Bytes low_water{};                                 // a backlog under this counts as drained
  Priority data_priority = 0;
  Priority control_priority = 6;
  PrioritySet obeys_pause = PrioritySet::all();
  std::uint64_t seed = 0;
};

/// The nominal size of a write's packet.
constexpr Bytes nominal_mtu(std::uint32_t payload) {
  return nominal_size(sizeof(UdpHeader) + size_of(PdsType::rud) + size_of(NextHeader::request) + payload + crc_size);
}

/// What became of a frame that an endpoint received.
enum class RxStatus : std::uint8_t {
  accepted,  // a connection took the frame, and may still find it a duplicate or refuse it for now
  pause,
  not_uet,
  malformed,
  unsupported,
  bad_crc,
  stale_connection,
  beyond_window,
  too_many_connections,
  no_receive,  // a datagram found no buffer
};

/// The status as a drop's name, such as "bad_crc".
std::string to_text(RxStatus status);

}  // namespace weft::uet
