#pragma once

#include "lab/report/result.hpp"
#include "mgmt/sliced_executor.hpp"

namespace weft::lab {

class LiveLab;

/// What has reached a live lab's hosts over their links.
struct DeliveredBytes {
  Bytes rdma;   // the payload of RoCE packets, repeats included
  Bytes other;  // whole frames for the hosts' kernels, such as TCP's
};

/// Call this on the fabric's thread.
DeliveredBytes bytes_crossed(LiveLab& live);
/// A sentence such as "8,388,608 bytes crossed the fabric as RDMA, and 9,120 bytes otherwise".
std::string describe_crossed(const DeliveredBytes& crossed);
/// A warning if the other bytes dwarf those of RDMA.
std::optional<std::string> fallback_warning(const DeliveredBytes& crossed);

/// A live run so far, in a simulation's terms.
struct LiveResult {
  Lab lab;  // the lab, with programs' flows and the faults that those met
  Result result;
  DeliveredBytes crossed;
};

/// Analyses the run so far, on the caller's thread. Once the lab has stopped, pass an executor that runs its work at
/// once.
LiveResult explain_live(LiveLab& live, const SlicedExecutor& executor);

}  // namespace weft::lab
