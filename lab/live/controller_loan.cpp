#include "lab/live/controller_loan.hpp"

#include "switch/virtual_switch.hpp"

namespace weft::lab {

void change_controllers(LiveLab& live, const ControllerChange& change) {
  Fabric& fabric = live.fabric();
  const NodeId first = live.lab().topology.host_count();
  const NodeId end = live.lab().topology.node_count();
  const auto give_back = [&](const std::function<void()>& commit) {
    live.executor().spread(end - first, [&](std::size_t index) {
      const auto node = static_cast<NodeId>(first + index);
      if (node == first) commit();
      fabric.take_back_controller(node);
      if (node + 1 == end) live.end_loan();
    });
    for (NodeId node = first; node < end; ++node) fabric.nodes().switch_at(node).free_old_tables();
  };

  const auto [controllers, now] =
      live.executor().fetch([&] { return std::pair{live.lend_controllers(), fabric.now()}; });
  try {
    change.prepare(controllers, now);
  } catch (...) {
    give_back([] {});
    throw;
  }
  give_back(change.commit);
}

}  // namespace weft::lab
