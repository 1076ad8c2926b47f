#pragma once

#include <deque>
#include <map>
#include <string>

#include "net/priority.hpp"
#include "transport/roce/context.hpp"

// What programs tell their hub about their queue pairs, for weft show qps and a live lab's findings.
namespace weft::verbs {

enum class QpState : std::uint8_t { reset, init, rtr, rts, error, destroyed };

/// One queue pair, with totals since it was made or reset. Its times are on the link's clock.
struct QpReport {
  roce::QpNumber number = 0;
  roce::Service service = roce::Service::rc;
  QpState state = QpState::reset;
  roce::Status failure = roce::Status::success;  // why the queue pair is in the error state
  // The next six are set once an RC or UC queue pair is connected.
  roce::QpNumber remote_number = 0;
  IpAddress source{};
  IpAddress destination{};
  std::uint16_t source_port = 0;
  TrafficClass traffic_class{};
  Priority priority = 0;
  roce::QpCounters counters{};
  Rate rate{};              // the rate that the congestion control allows now
  Time first_post = never;  // when the first request was posted to the send queue
  Time last_busy = long_ago;
  Duration busy{};  // the time for which a request was posted and not complete
};

struct QpRecord {
  int process_id = 0;
  std::string process_name;
  QpReport report;  // the latest report, which is some milliseconds old while the queue pair lives
};

/// A host's queue pairs. A program can write anything in a report, so nothing in one may be used as an index.
class QpTable {
 public:
  /// Of the queue pairs that have moved data and gone, the table keeps the latest.
  static constexpr std::size_t max_ended = 16'384;

  void update(int process_id, const std::string& process_name, const QpReport& report);
  /// Ends the queue pairs whose numbers are in that range, when their process has gone.
  void end_range(roce::QpNumber first, roce::QpNumber last);

  const std::map<roce::QpNumber, QpRecord>& living() const { return living_; }
  const std::deque<QpRecord>& ended() const { return ended_; }
  /// The sums of every queue pair that the host has had.
  std::uint64_t retransmits() const { return retransmits_; }
  std::uint64_t timeouts() const { return timeouts_; }

 private:
  using Place = std::map<roce::QpNumber, QpRecord>::iterator;
  Place end(Place place);

  std::map<roce::QpNumber, QpRecord> living_;
  std::deque<QpRecord> ended_;
  std::uint64_t retransmits_ = 0;
  std::uint64_t timeouts_ = 0;
};

}  // namespace weft::verbs
