#pragma once

#include <string>
#include <vector>

#include "control/config/plan.hpp"
#include "control/mac_registry.hpp"
#include "control/neighbor_cache.hpp"
#include "control/resolution.hpp"
#include "control/responder.hpp"

namespace weft {

/// What is worth a line in the log. What nobody takes in time is lost.
class News {
 public:
  void add(std::string text) {
    constexpr std::size_t most_waiting = 64;
    if (lines_.size() < most_waiting) lines_.push_back(std::move(text));
  }
  std::vector<std::string> take() { return std::exchange(lines_, {}); }

 private:
  std::vector<std::string> lines_;
};

/// The parts of a controller that routing protocols work on.
struct ControlParts {
  const SwitchPlan& plan;
  const SharedTables& tables;
  const std::vector<bool>& link_up;
  MacRegistry& macs;
  VtepRegistry& vteps;
  NeighborCache& neighbors;
  Responder& responder;
  News& news;
};

}  // namespace weft
