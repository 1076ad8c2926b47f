#pragma once

#include <optional>

#include "pipeline/features/edge_dcqcn/flow_pacer.hpp"
#include "pipeline/features/edge_dcqcn/frame_shape.hpp"
#include "pipeline/features/edge_dcqcn/pair_finder.hpp"
#include "pipeline/features/port_feature.hpp"
#include "transport/notification_point.hpp"

namespace weft::edge {

/// A CNP from this UDP port is an *echo*, weft's extension: it names the queue pair that the marked packet went to.
inline constexpr std::uint16_t echo_source_port = roce::udp_port;
/// No queue pair can be in this partition, so a host that is handed an echo discards it.
inline constexpr std::uint16_t echo_partition = 0;

/// DCQCN on behalf of the hosts behind one port. A flow's CNPs are addressed to its sender, so forwarding brings them
/// to the port, and so to the shard, that paces it.
class DcqcnPort final : public PortFeature {
 public:
  /// The shard must own the port, and outlive it.
  DcqcnPort(ShardParts& shard, PortId id);

  void prefetch(Burst& burst) const override;
  /// Makes a RoCE frame lossless and ECN-capable, and takes its packet if its flow's rate says that it must wait.
  MaybeDrop on_ingress(Frame& frame, Time now) override;
  void end_burst() override;
  /// Consumes the CNPs of the flows that it paces, and makes CNPs for the marked frames that go to its hosts.
  void on_egress(Packet& packet, const EgressState& state, Time now) override;

  Time next_deadline() const override { return cnps_.empty() ? pacer_.deadline() : long_ago; }
  void release(Burst& out, Time now) override;
  bool take_reply(Frame& frame) override;

  bool survives(const Layout& before) const override;
  void report(Time now, ShardReport& report) const override;

 private:
  /// What is known about a queue pair behind the port.
  struct Receiver {
    std::optional<roce::QpNumber> partner;
    bool certain = false;
    NotificationPoint marks;

    static bool is_busy() { return false; }
  };

  MaybeDrop check_and_pace(Frame& frame, Time now);
  void learn(Direction direction, const Packet& packet, IpView ip, VlanId vlan, Time now);
  Receiver* receiver_for(const FlowKey& key, Time now);
  bool consumes_cnp(const Peers& peers, roce::QpNumber dest_qp, bool echo, Time now);
  void answer_mark(const Packet& packet, Priority priority, const Peers& peers, const roce::Received& roce, Time now);
  bool is_behind_port(VlanId vlan, MacAddress mac) const;

  const Layout& switch_layout_;
  PortId id_;
  const PortLayout& layout_;
  const PortProfile& profile_;
  const FdbTable& macs_;
  SharedBuffer& buffer_;
  PortCounters& counters_;
  FrameTotals& totals_;
  PacketPool& pool_;
  FlowPacer pacer_;
  Notification notification_;
  FlowTable<Receiver> receivers_;
  Receiver overflow_;  // stands for all that the table has no room for
  PairFinder pair_finder_;
  PacketQueue cnps_;
  // A frame of this shape that arrives in this priority is sound, lossless RoCE, and tells nothing of a pairing.
  FrameShape plain_shape_;
  Priority plain_priority_ = 0;
  bool host_sends_cnps_ = false;
};

std::unique_ptr<PortFeature> make_dcqcn_port(const FeatureContext& context);

}  // namespace weft::edge
