#pragma once

#include "verbs/device/objects.hpp"
#include "verbs/hub/qp_report.hpp"

namespace weft::verbs {

/// Keeps the hub's record of one queue pair up to date.
class QpReporter {
 public:
  explicit QpReporter(Device& device) : device_{device} {}

  /// Starts a new record, for a queue pair that is new or has been reset.
  void restart(const ibv_qp& qp);
  void on_connected(const roce::Path& path, roce::QpNumber remote, Priority priority);
  void on_failure(roce::Status cause) { report_.failure = cause; }
  void on_send_posted(Time now);
  void on_send_completed(Time now);

  /// Sends the record to the hub, if anything has changed.
  void report(ibv_qp_state qp_state);

 private:
  void count_busy_time(Time now);

  Device& device_;
  QpReport report_;
  std::uint32_t incomplete_sends_ = 0;
  bool is_due_ = true;
};

}  // namespace weft::verbs
