#pragma once

#include <span>

#include "lab/live/live_lab.hpp"

namespace weft::lab {

/// A change to a live lab's switches. The change takes time in proportion to their tables, so the requests' thread
/// borrows their controllers for it, and meanwhile frames go by the old tables.
struct ControllerChange {
  /// Runs on the requests' thread, and is given each switch's controller, in order, and the time.
  std::function<void(std::span<Controller* const>, Time)> prepare;
  /// Runs on the fabric's thread, as the switches begin to take their new tables.
  std::function<void()> commit = [] {};
};

/// Makes the change. Call it on the requests' thread.
void change_controllers(LiveLab& live, const ControllerChange& change);

}  // namespace weft::lab
