#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "net/priority.hpp"
#include "transport/congestion.hpp"
#include "transport/roce/context.hpp"

// What a NIC's owner gives it and gets from it.
namespace weft::nic {

using roce::QpCounters;
using roce::QpNumber;
using roce::Reliability;

class FrameSink {
 public:
  static constexpr std::size_t min_room = 128;

  virtual ~FrameSink() = default;
  /// Room for one frame. Given less than `size`, but at least min_room, the NIC writes only the headers: it reads no
  /// memory and makes no ICRC.
  virtual ByteSpan claim(std::size_t size) = 0;
};

/// The NIC calls these last of all, and never one inside another. They may post work, and create and destroy queue
/// pairs.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_completion(QpNumber qp, const roce::Completion& completion, Time now) = 0;
  /// All that was posted has been sent once: the moment to post more with no gap.
  virtual void on_drained(QpNumber /*qp*/, Time /*now*/) {}
  /// Follows the completions of all the work that the queue pair held.
  virtual void on_error(QpNumber /*qp*/, roce::Status /*cause*/, Time /*now*/) {}
};

struct Connection {
  roce::Path path;  // its traffic class goes on data as it is, so it must say ECT for switches to mark
  QpNumber remote_qp = 0;
  roce::Psn first_sent{};
  roce::Psn first_expected{};
  Priority priority = 3;
  std::optional<Rate> rate_limit{};  // on the wire
};

/// What became of a frame that a NIC received.
enum class RxStatus : std::uint8_t {
  accepted,  // by a queue pair, which may still find it a duplicate or out of order
  pause,
  not_roce,
  malformed,
  bad_icrc,
  unknown_qp,
  wrong_peer,  // not from the connection's other end, or of another service
  bad_partition,
  bad_queue_key,
  no_receive,  // a datagram. A connection answers RNR instead
  qp_in_error,
};

/// Such as "bad_icrc".
std::string to_text(RxStatus status);

struct NicProfile {
  Rate speed;
  const CongestionScheme* congestion = nullptr;  // outlives the NIC
  PrioritySet obeys_pause = PrioritySet::all();
  Priority cnp_priority = 6;
};

}  // namespace weft::nic
