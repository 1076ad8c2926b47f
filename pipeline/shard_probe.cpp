// Where a frame would go, for those who explain a run.

#include "pipeline/shard.hpp"
#include "pipeline/stages/route.hpp"
#include "pipeline/stages/tunnel.hpp"

namespace weft {

std::optional<Shard::Exit> Shard::probe(PortId ingress, Packet& packet) const {
  Frame frame;
  frame.packet = std::move(packet);
  frame.arrival.port = ingress;
  frame.source = Location::port(ingress);
  frame.vlan = layout_.ports[ingress].untagged;
  Exit exit;
  std::uint64_t unexpected_marks = 0;
  for (Verdict verdict = layout_.ports[ingress].interface ? Step::route : Step::bridge;;) {
    switch (verdict.step) {
      case Step::bridge: verdict = bridge_.forward(frame); break;
      case Step::decapsulate: verdict = decapsulate(frame, layout_, *tables_.tunnels, pool_, unexpected_marks); break;
      case Step::route:
        if (const Forwarding* found =
                tables_.routes_of(layout_.vrf_at(ingress, frame.vlan)).find(frame.ip().destination()))
          exit.choices = found->next_hops.size();
        verdict = route(frame, layout_, tables_);
        break;
      case Step::tunnel:
        exit.choices = tables_.tunnels->paths[verdict.target].size();
        exit.sprays = transport_ && tables_.tunnels->uet_peers[verdict.target];
        verdict = encapsulate(frame, verdict.target, layout_, *tables_.tunnels, nullptr);
        break;
      case Step::port:
        exit.port = verdict.target;
        exit.sprays = exit.sprays || (balancer_ && exit.choices > 1);
        packet = std::move(frame.packet);
        return exit;
      case Step::flood:
      case Step::transport:
      case Step::local:
      case Step::pause:
      case Step::hold:
      case Step::drop: return {};
    }
  }
}

}  // namespace weft
