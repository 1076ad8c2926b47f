#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "verbs/device/link.hpp"
#include "verbs/device/objects.hpp"

namespace weft::verbs {

/// A process's queue pairs by number, and the schedule on which they report to the hub.
class QueuePairTable {
 public:
  /// The link must outlive the table.
  explicit QueuePairTable(Link& link);

  /// Returns the number that the queue pair now has.
  roce::QpNumber add(QueuePair& qp);
  void remove(roce::QpNumber number) { by_number_.erase(number); }
  QueuePair* find(roce::QpNumber number) const;
  void fail_all();

  /// A frame has been sent or received, so the next report comes sooner.
  void note_traffic() { has_unreported_traffic_ = true; }
  /// When the next report is due, in wall time.
  Time next_report() const;
  void report(Time wall);

 private:
  Link& link_;
  boost::unordered_flat_map<roce::QpNumber, QueuePair*> by_number_;
  std::uint16_t last_number_;
  Time last_report_ = monotonic_now();
  bool has_unreported_traffic_ = false;
};

}  // namespace weft::verbs
