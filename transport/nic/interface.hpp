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

/// The NIC calls these methods last of all, and never one inside another. They may post work, and create and destroy
/// queue pairs.
class Observer {
 public:
  virtual ~Observer() = default;
  virtual void on_completion(QpNumber qp, const roce::Completion& completion, Time now) = 0;
  /// Every posted request has been sent once. More work posted now leaves with no gap.
  virtual void on_drained(QpNumber /*qp*/, Time /*now*/) {}
  /// The queue pair has failed. This call follows the completions of all the work that it held.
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
  accepted,  // a queue pair took the frame, and may still find it a duplicate or out of order
  pause,
  not_roce,
  malformed,
  bad_icrc,
  unknown_qp,
  wrong_peer,  // not from the connection's other end, or of another service
  bad_partition,
  bad_queue_key,
  no_receive,  // a datagram found no buffer; a connection answers RNR instead
  qp_in_error,
};

/// The status as a drop's name, such as "bad_icrc".
std::string to_text(RxStatus status);

struct NicProfile {
  Rate speed;
  const CongestionScheme* congestion = nullptr;  // null for no control; must outlive the NIC
  PrioritySet obeys_pause = PrioritySet::all();
  Priority cnp_priority = 6;
};

}  // namespace weft::nic
