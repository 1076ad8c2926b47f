#pragma once

#include <vector>

#include "config/plan.hpp"
#include "control/event_log.hpp"
#include "control/fdb.hpp"
#include "control/neighbor_cache.hpp"
#include "control/resolution.hpp"
#include "control/responder.hpp"

namespace weft {

/// The parts of a controller that routing protocols work on.
struct ControlParts {
  const SwitchPlan& plan;
  const SharedTables& tables;
  const std::vector<bool>& link_up;
  Fdb& fdb;
  VtepRegistry& vteps;
  NeighborCache& neighbors;
  Responder& responder;
  EventLog& event_log;
};

}  // namespace weft
