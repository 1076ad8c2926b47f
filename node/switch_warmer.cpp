#include "node/switch_warmer.hpp"

#include "net/flow_hash.hpp"
#include "net/prefetch.hpp"

namespace weft {
namespace {

void prefetch_port(VirtualSwitch& node, PortId port) {
  const Layout& layout = node.plan().layout;
  prefetch(layout.ports[port].interface);
  prefetch(layout.qos.ports[port], offsetof(PortProfile, priorities));
  prefetch(node.traffic_of(port).port(port));
  prefetch(node.traffic_of(port).counters(port), sizeof(PortCounters) / 2);
}

}  // namespace

// Each loop reads what the one before it fetched.
const std::vector<PortId>& SwitchWarmer::warm(VirtualSwitch& node) {
  const Layout& layout = node.plan().layout;
  const SharedTables& tables = node.controller().tables();
  for (const Expected& frame : frames_) prefetch_port(node, frame.port);
  for (Expected& frame : frames_) {
    frame.ip = frame.head.empty() ? IpView{} : IpView::in_untagged(frame.head);
    frame.route = frame.ip ? tables.routes->find(frame.ip.destination()) : nullptr;
    if (frame.route != nullptr) prefetch(*frame.route);
  }
  std::erase_if(frames_,
                [](const Expected& frame) { return frame.route == nullptr || frame.route->next_hops.empty(); });
  for (Expected& frame : frames_) {
    frame.next_hop = &frame.route->next_hops[pick(flow_hash(frame.ip, layout.qos.seed), frame.route->next_hops.size())];
    prefetch(*frame.next_hop);
  }
  for (const Expected& frame : frames_) {
    prefetch(layout.interfaces[frame.next_hop->interface]);
    tables.neighbors->prefetch(
        frame.route->next_hop_to(frame.ip.destination(), frame.next_hop - frame.route->next_hops.data()));
  }
  exits_.clear();
  for (const Expected& frame : frames_)
    prefetch_port(node, exits_.emplace_back(layout.interfaces[frame.next_hop->interface].port));
  frames_.clear();
  return exits_;
}

}  // namespace weft
