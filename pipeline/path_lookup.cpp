#include "pipeline/path_lookup.hpp"

#include "pipeline/dry_run.hpp"
#include "pipeline/forwarder.hpp"

namespace weft {
namespace {

class PathLookup final : public DryRun {
 public:
  PathLookup(const ShardParts& shard, Packet& packet) : DryRun{shard.layout}, shard_{shard}, packet_{packet} {}

  std::optional<PathExit> exit() const { return is_sent_ ? std::optional{exit_} : std::nullopt; }

  const SharedTables& tables() const override { return shard_.tables; }
  const MacEntry* find_destination(const Frame& frame) override { return shard_.bridge.find_destination(frame); }

  /// The edge transport sprays over the same paths as VXLAN has, so the frame goes on as VXLAN to find one of them.
  bool uses_transport(VtepId vtep) override {
    exit_.sprays = shard_.uses_transport(vtep);
    return false;
  }

  void observe(Waypoint waypoint, const Frame& frame, Verdict stage) override {
    if (waypoint != Waypoint::stage) return;
    is_flooded_ = is_flooded_ || stage.step == Step::flood;
    if (stage.step == Step::tunnel) exit_.choices = tables().tunnels->paths[stage.target].size();
    if (stage.step != Step::route || !frame.ip()) return;
    const Fib& fib = tables().routes_of(layout().vrf_at(frame.arrival.port, frame.vlan));
    if (const Forwarding* found = fib.find(frame.ip().destination())) exit_.choices = found->next_hops.size();
  }

  void send(Frame& frame, PortId port, Time /*now*/) override {
    if (is_flooded_ || is_sent_) return;
    is_sent_ = true;
    exit_.port = port;
    exit_.sprays = exit_.sprays || (shard_.balancer && exit_.choices > 1);
    packet_ = std::move(frame.packet);
  }

 private:
  const ShardParts& shard_;
  Packet& packet_;
  PathExit exit_;
  bool is_flooded_ = false;
  bool is_sent_ = false;
};

}  // namespace

std::optional<PathExit> look_up_path(const ShardParts& shard, PortId ingress, Packet& packet) {
  Burst burst;
  burst.push(std::exchange(packet, {}));
  PathLookup lookup{shard, packet};
  Forwarder<DryRun&>{shard.layout, shard.pool, lookup}.receive(ingress, burst, {});
  return lookup.exit();
}

}  // namespace weft
