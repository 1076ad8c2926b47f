#pragma once

#include <optional>

#include "pipeline/features/edge_dcqcn/flow_pacer.hpp"
#include "pipeline/features/edge_dcqcn/pair_finder.hpp"

namespace weft::edge {

/// A CNP from this UDP port is an *echo*, weft's extension: it names the queue pair that the marked packet went to.
inline constexpr std::uint16_t echo_source_port = roce::udp_port;
/// No queue pair can be in this partition, so a host that is handed an echo discards it.
inline constexpr std::uint16_t echo_partition = 0;

/// DCQCN on behalf of the hosts behind one port. A flow's CNPs are addressed to its sender, so forwarding brings them
/// to the port, and so to the shard, that paces it.
class DcqcnPort final : public DepartureHook {
 public:
  /// All the arguments must outlive it. It is to be the hook of its port.
  DcqcnPort(const Layout& layout, PortId id, const FdbTable& macs, TrafficManager& traffic, PacketPool& pool);

  /// Starts to fetch the flows of frames that are about to arrive.
  void prefetch(Burst& burst) const;

  /// Sees each frame from the host that is to be forwarded, and takes its packet if it must wait.
  void on_arrival(Frame& frame, Time now);

  /// Fills in a CNP that the port made, as if the host had sent it. Returns false when there is none.
  bool take_cnp(Frame& frame);

  FlowPacer& pacer() { return pacer_; }

 private:
  /// What is known about a queue pair behind the port.
  struct Receiver {
    std::optional<roce::QpNumber> partner;
    bool certain = false;
    dcqcn::NotificationPoint marks;

    static bool is_busy() { return false; }
  };

  bool consumes(const Packet& packet, Priority priority, Time now) override;
  void make_lossless(Frame& frame, IpView ip);
  void learn(Direction direction, const Peers& peers, const roce::Received& roce, const Packet& packet, Time now);
  Receiver* receiver_for(const FlowKey& key, Time now);
  bool consumes_cnp(const Peers& peers, const roce::Received& cnp, Time now);
  void answer_mark(const Packet& packet, Priority priority, const Peers& peers, const roce::Received& roce, Time now);
  bool is_behind_port(VlanId vlan, MacAddress mac) const;

  PortId id_;
  const PortLayout& layout_;
  const PortProfile& profile_;
  const Notification& notification_;
  const FdbTable& macs_;
  SharedBuffer& buffer_;
  PortCounters& counters_;
  PacketPool& pool_;
  FlowPacer pacer_;
  FlowTable<Receiver> receivers_;
  Receiver overflow_;  // stands for all that the table has no room for
  PairFinder pair_finder_;
  PacketQueue cnps_;
  bool host_sends_cnps_ = false;
};

}  // namespace weft::edge
