#pragma once

#include <deque>
#include <map>
#include <set>

#include "lab/model/up_down.hpp"
#include "lab/sim/routing/routing.hpp"
#include "packet/packet.hpp"

namespace weft::lab {

class Fabric;

/// A model of InfiniBand's subnet manager, and of its agent in each switch. When a link changes, the switches at its
/// ends send traps, and the manager works out new tables and sends those that differ. Both cross the fabric as frames
/// in the management lane that carry their own route. No replies are modelled: what has not arrived is sent again.
class SubnetManager final : public Routing {
 public:
  static constexpr std::uint16_t ether_type = 0x88b5;  // IEEE's EtherType for local experiments

  /// The arguments must outlive the subnet manager.
  SubnetManager(const Lab& lab, Fabric& fabric);

  void start() override;
  void converge() override;
  void on_link(WireId wire, bool up) override;
  void on_links_settled() override;
  /// The subnet manager works by the engine's alarms, so this only reports.
  bool run_due() override { return std::exchange(has_reconverged_, false); }
  std::vector<Convergence> episodes() const override { return episodes_; }

 private:
  enum class Method : std::uint8_t { trap, set_table };
  struct Message;
  using Route = std::vector<PortId>;

  /// A table on its way to a switch.
  struct Delivery {
    Route route;
    std::set<std::uint32_t> blocks_missing{};
  };

  std::optional<Route> route_between(NodeId from, NodeId to) const;
  void send(NodeId from, const Route& route, Method method, std::uint32_t serial, std::uint32_t block);
  void receive(NodeId node, Packet packet);
  void forward(NodeId node, Packet packet);
  void send_trap(NodeId node, std::uint32_t change);
  void on_trap(std::uint32_t change);
  void sweep();
  void send_next_block(std::uint32_t version);
  void on_block(NodeId node, std::uint32_t version, std::uint32_t block);
  void install(NodeId node);
  void end_episode_if_settled();

  const Lab& lab_;
  Fabric& fabric_;
  NodeId home_;
  ForwardingTables wanted_;
  ForwardingTables installed_;
  std::uint32_t changes_ = 0;  // how many link changes there have been
  std::uint32_t changes_swept_ = 0;
  std::uint32_t version_ = 0;  // the version of the wanted tables
  Time last_install_{};
  bool sweep_is_booked_ = false;
  bool has_reconverged_ = false;
  std::map<NodeId, Delivery> deliveries_;
  std::deque<std::pair<NodeId, std::uint32_t>> unsent_;
  std::vector<Convergence> episodes_;
};

}  // namespace weft::lab
