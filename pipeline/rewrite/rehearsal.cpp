#include "pipeline/rewrite/rehearsal.hpp"

#include "pipeline/dry_run.hpp"
#include "pipeline/forwarder.hpp"

namespace weft {
namespace {

class Rehearsal final : public DryRun {
 public:
  Rehearsal(const ShardParts& shard, const Ipv4Header& ip, bool is_in_tunnel)
      : DryRun{shard.layout}, shard_{shard}, ip_{ip}, is_in_tunnel_{is_in_tunnel} {}

  const std::optional<Rewrite>& rewrite() const { return rewrite_; }

  const SharedTables& tables() const override { return shard_.tables; }
  const MacEntry* find_destination(const Frame& frame) override { return shard_.bridge.find_destination(frame); }
  void learn(const Frame& frame) override { is_plain_ = is_plain_ && !shard_.bridge.has_news(frame); }
  bool uses_transport(VtepId vtep) override { return shard_.uses_transport(vtep); }

  void observe(Waypoint waypoint, const Frame& /*frame*/, Verdict stage) override {
    const bool floods = waypoint == Waypoint::stage && stage.step == Step::flood;
    if (floods || waypoint == Waypoint::fragmented) is_plain_ = false;
    if (waypoint == Waypoint::decapsulated) ++tunnels_ended_;
  }

  void send(Frame& frame, PortId port, Time /*now*/) override {
    // Otherwise the packet that the stages went by is not the one that the caller means.
    if (!is_plain_ || ecn_unexpected() > 0 || tunnels_ended_ != (is_in_tunnel_ ? 1 : 0)) return;
    if (frame.packet.size() - ip_.total_length <= Rewrite::wrapped_size)
      rewrite_.emplace(ip_, frame.packet.head(), port, frame.arrival.priority);
  }

 private:
  const ShardParts& shard_;
  const Ipv4Header& ip_;
  bool is_in_tunnel_;
  bool is_plain_ = true;
  int tunnels_ended_ = 0;
  std::optional<Rewrite> rewrite_;
};

}  // namespace

std::optional<Rewrite> rehearse(const ShardParts& shard, PortId ingress, const Packet& frame, const Ipv4Header& ip,
                                bool is_in_tunnel) {
  Packet copy = frame.copy(shard.pool);
  if (!copy) return {};
  Burst burst;
  burst.push(std::move(copy));
  Rehearsal rehearsal{shard, ip, is_in_tunnel};
  Forwarder<DryRun&>{shard.layout, shard.pool, rehearsal}.receive(ingress, burst, {});
  return rehearsal.rewrite();
}

}  // namespace weft
