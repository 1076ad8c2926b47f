#pragma once

#include <deque>
#include <map>
#include <set>

#include "control/bgp/network.hpp"
#include "lab/model/lab.hpp"
#include "lab/sim/routing/routing.hpp"

namespace weft::lab {

class Fabric;

/// Carries a lab's BGP sessions on the virtual clock. Each link is a pipe of bytes with that link's speed and delay. A
/// pipe stands for TCP, so it loses nothing while the link is up, and does not queue behind data frames.
class BgpMesh final : public Routing {
 public:
  /// A switch acts on all that it has read this long after the first of it.
  static constexpr Duration reaction = std::chrono::microseconds{10};

  /// The arguments must outlive the mesh.
  BgpMesh(const Lab& lab, Fabric& fabric);

  /// The switches boot long enough before the workload to have converged.
  Time boot_time(Time /*links_start*/) const override { return start_; }
  bgp::Network* network_of(NodeId node) override { return &networks_[node - lab_.topology.host_count()]; }

  void start() override;
  void converge() override;
  void on_link(WireId wire, bool up) override;

  Time next_event() const override;
  bool run_due() override;
  bool runs_switch_timers() const override { return true; }

  void on_controller_lent(NodeId node) override;
  void on_controller_returned() override;

  /// The first episode is the switches' boot.
  std::vector<Convergence> episodes() const override { return episodes_; }

 private:
  enum class Kind : std::uint8_t { dial, accept, refusal, bytes, close };

  struct Event {
    Kind kind;
    WireId wire;
    bgp::ConnectionId connection;  // the sender's id for a dial, and else the receiver's
    Octets bytes{};
    bool needs_reaction = false;
  };

  /// One direction of a link.
  struct Pipe {
    bgp::PeerId peer = 0;  // the id by which the near end knows the far end
    bool up = true;
    Time free_at = long_ago;
    std::map<bgp::ConnectionId, bgp::ConnectionId> far_ids;
  };

  class SwitchNetwork final : public bgp::Network {
   public:
    explicit SwitchNetwork(BgpMesh& mesh) : mesh_{mesh} {}
    void dial(bgp::ConnectionId connection, const IpAddress& address) override;
    bool has_room(bgp::ConnectionId /*connection*/) const override { return true; }
    void send(bgp::ConnectionId connection, ByteView bytes) override;
    void close(bgp::ConnectionId connection) override;
    void deliver(InterfaceId /*interface*/, ByteView /*packet*/) override {}

    std::vector<WireId> wires;  // by peer
    Time wake_at = never;

   private:
    BgpMesh& mesh_;
  };

  static bool is_keepalive(const Event& event);
  bool is_converging() const { return !episodes_.back().took; }
  /// Runs the first event. Returns the switch whose timers it ran, if any.
  std::optional<NodeId> step();
  void post(Event event);
  void arrive(const Event& event);
  void wake(NodeId node, Time time);
  void schedule_reaction(NodeId node);

  const Lab& lab_;
  Fabric& fabric_;
  std::deque<SwitchNetwork> networks_;
  std::vector<Pipe> pipes_;  // by wire
  std::multimap<Time, Event> events_;
  std::set<std::pair<Time, NodeId>> wakes_;
  std::set<NodeId> reacting_;  // the switches that have messages or changes to act on
  std::size_t messages_in_flight_ = 0;
  std::vector<Convergence> episodes_;
  Time start_;
  Time now_;
  Time resumed_at_ = long_ago;
};

}  // namespace weft::lab
