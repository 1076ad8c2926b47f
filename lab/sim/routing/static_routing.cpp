#include "lab/sim/routing/static_routing.hpp"

#include "lab/model/shortest_paths.hpp"
#include "lab/sim/fabric.hpp"
#include "switch/virtual_switch.hpp"

namespace weft::lab {

void StaticRouting::converge() {
  NodeId node = lab_.topology.host_count();
  for (NextHops& routes : compute_routes(lab_, fabric_.links().wires_up()))
    fabric_.nodes().switch_at(node++).install_routes(std::move(routes), fabric_.now());
}

}  // namespace weft::lab
