#pragma once

#include <map>
#include <string>
#include <vector>

#include "lab/report/explain/fault_ledger.hpp"
#include "lab/report/explain/interval.hpp"

namespace weft::lab {

/// What a live lab saw, which stands in for control runs and for flows' lateness. A real program may be late because
/// it is idle or short of CPU, so only what happened on the links can blame the fabric.
struct Observations {
  /// A stretch in which a switch's port was often busy with frames queued behind it, and was not paused.
  struct Contention {
    Interval span{};
    Duration time{};  // how much of the span was contended
    Duration busy{};  // how much of the span the wire was sending for

    explicit operator bool() const { return time > Duration{}; }
  };

  /// What one of the lab's faults did to programs' traffic.
  struct Impact {
    WireId wire = 0;  // the direction that was harmed most; for a host, the wire into it
    FaultLedger::Counts crossed{};
    bool is_met = false;
    bool crowded_others = false;  // flows queued for the links beside this dead one
  };

  struct QueuePair {
    std::string name;        // a name such as "queue pair 65538 of ib_write_bw"
    bool timed_out = false;  // the queue pair ran out of retries, rather than having a request refused
    bool lost_peer = false;  // when the queue pair failed, its peer was gone or had failed
  };

  std::vector<Contention> contention;   // each wire's longest contention
  std::vector<Impact> impacts;          // by fault
  std::vector<QueuePair> senders;       // by flow
  std::vector<std::uint64_t> rnr_naks;  // how many RNR NAKs each host sent
  std::vector<bool> is_up;              // whether each wire is up now
  /// When a flow was on a wire, for the flows that have changed their path.
  std::map<WireId, std::map<FlowId, Interval>> stays;
};

}  // namespace weft::lab
