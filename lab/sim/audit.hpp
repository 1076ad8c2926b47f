#pragma once

#include <functional>

#include "lab/model/nics_by_address.hpp"
#include "lab/report/result.hpp"

namespace weft::lab {

class Fabric;
class FaultSchedule;

/// Checks what no counter shows: whose frames reach each host, and what a fabric still holds once its work is done.
class Auditor {
 public:
  /// The arguments must outlive this object. Frames must be whole.
  Auditor(const Lab& lab, Fabric& fabric);
  Auditor(const Auditor&) = delete;
  Auditor& operator=(const Auditor&) = delete;

  /// Lifts the faults of a fabric whose flows have ended, and runs it until it holds nothing, or for `timeout`. The
  /// fabric's other observers see none of that.
  void drain(FaultSchedule& faults, Duration timeout, const std::function<bool()>& should_continue);
  const Audit& audit() const { return audit_; }

 private:
  void watch_hosts();
  void check_frame(NodeId receiver, ByteView frame);
  bool run_until(Time limit, const std::function<bool()>& should_continue);
  Leftovers count_leftovers() const;

  const Lab& lab_;
  Fabric& fabric_;
  NicsByAddress nics_;
  Audit audit_;
};

}  // namespace weft::lab
