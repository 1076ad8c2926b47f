#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "control/bgp/network.hpp"
#include "lab/model/lab.hpp"
#include "lab/sim/records.hpp"

namespace weft {
class VirtualSwitch;
}  // namespace weft

namespace weft::lab {

/// Carries a lab's BGP sessions on the virtual clock. Each link is a pipe of bytes with that link's speed and delay. It
/// stands for TCP, so it loses nothing while the link is up, and does not meet the data.
class BgpMesh {
 public:
  /// A switch acts on all that it has read this long after the first of it.
  static constexpr Duration reaction = std::chrono::microseconds{10};

  using Switches = std::function<VirtualSwitch&(NodeId)>;

  /// The lab must outlive it.
  BgpMesh(const Lab& lab, Switches switches);

  bgp::Network& network_of(NodeId node) { return ends_[node - lab_.topology.host_count()]; }
  /// When the switches start: long enough before the workload for them to have converged.
  Time start() const { return start_; }

  void set_link(WireId wire, bool up, Time now);
  /// A switch is about to take a changed configuration.
  void expect_change(NodeId node, Time now);
  /// It has not been stepped for a while. The events that are overdue will run at this time.
  void resume(Time now) { resumed_at_ = now_ = now; }
  Time next_event() const;
  /// Runs the first event. Returns the switch that it advanced, if it did.
  std::optional<NodeId> step();

  bool is_converging() const { return !episodes_.back().took; }
  /// The first is the start.
  const std::vector<Convergence>& episodes() const { return episodes_; }

 private:
  enum class Kind : std::uint8_t { dial, answer, refusal, bytes, close };

  struct Event {
    Kind kind;
    WireId wire;
    bgp::ConnectionId connection;  // the sender's for a dial, and else the receiver's
    Octets bytes{};
    bool is_news = false;
  };

  /// One direction of a link.
  struct Pipe {
    bgp::PeerId peer = 0;  // its far end, as its near end knows it
    bool up = true;
    Time free_at = long_ago;
    std::map<bgp::ConnectionId, bgp::ConnectionId> far_ids;
  };

  class End final : public bgp::Network {
   public:
    explicit End(BgpMesh& mesh) : mesh_{mesh} {}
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

  static bool is_routine(const Event& event);
  void post(Event event);
  void arrive(const Event& event);
  void wake(NodeId node, Time time);
  void stir(NodeId node);

  const Lab& lab_;
  Switches switches_;
  std::deque<End> ends_;
  std::vector<Pipe> pipes_;  // by wire
  std::multimap<Time, Event> events_;
  std::set<std::pair<Time, NodeId>> wakes_;
  std::set<NodeId> stirred_;  // that have news to act on
  std::size_t news_on_way_ = 0;
  std::vector<Convergence> episodes_;
  Time start_;
  Time now_;
  Time resumed_at_ = long_ago;
};

}  // namespace weft::lab
